// Every elementwise operation, as X(NumPy's name, the compute types it has, its value).
// `tolerance` and `within` are the two steps of `close`, for tolerances that it cannot take.
// The operands are a, b and c, and any further numbers are in `call.setting`. Each list is one
// kernel module per compute type.
#pragma once

// clang-format off
#define GT_CAST(X) \
  X(cast, ANY, a)

#define GT_UNARY(X) \
  X(positive, ANY, a) \
  X(negative, ANY, negative(a)) \
  X(absolute, ANY, absolute(a)) \
  X(conjugate, ANY, conjugate(a)) \
  X(square, ANY, wrapping(a) * wrapping(a)) \
  X(sqrt, INEXACT, sqrt(a)) \
  X(reciprocal, ANY, reciprocal(a)) \
  X(sign, ANY, sign(a)) \
  X(signbit, REAL, sign_bit(a)) \
  X(floor, REAL, rounded(a, [](auto x) { return floor(x); })) \
  X(ceil, REAL, rounded(a, [](auto x) { return ceil(x); })) \
  X(trunc, REAL, rounded(a, [](auto x) { return trunc(x); })) \
  X(rint, INEXACT, rounded(a, [](auto x) { return rint(x); })) \
  X(isnan, ANY, is_nan(a)) \
  X(isinf, ANY, is_infinite(a)) \
  X(isfinite, ANY, !is_nan(a) && !is_infinite(a)) \
  X(nan_to_num, INEXACT, made_finite(a, call.setting)) \
  X(logical_not, ANY, !is_nonzero(a)) \
  X(invert, INTEGER, ~a)

#define GT_ARITHMETIC(X) \
  X(add, ANY, wrapping(a) + wrapping(b)) \
  X(subtract, ANY, wrapping(a) - wrapping(b)) \
  X(multiply, ANY, wrapping(a) * wrapping(b)) \
  X(maximum, ANY, maximum(a, b)) \
  X(minimum, ANY, minimum(a, b)) \
  X(copysign, FLOAT, copysign(a, b)) \
  X(equal, ANY, a == b) \
  X(not_equal, ANY, a != b) \
  X(less, ANY, a < b) \
  X(less_equal, ANY, a <= b) \
  X(greater, ANY, b < a) \
  X(greater_equal, ANY, b <= a) \
  X(logical_and, ANY, is_nonzero(a) && is_nonzero(b)) \
  X(logical_or, ANY, is_nonzero(a) || is_nonzero(b)) \
  X(logical_xor, ANY, is_nonzero(a) != is_nonzero(b)) \
  X(bitwise_and, INTEGER, a & b) \
  X(bitwise_or, INTEGER, a | b) \
  X(bitwise_xor, INTEGER, a ^ b) \
  X(left_shift, INTEGER, left_shift(a, b)) \
  X(right_shift, INTEGER, right_shift(a, b))

#define GT_DIVISION(X) \
  X(divide, INEXACT, a / b) \
  X(floor_divide, REAL, floor_division(a, b).quotient) \
  X(remainder, REAL, floor_division(a, b).remainder) \
  X(fmod, REAL, truncated_remainder(a, b)) \
  X(power, ANY, power(a, b, call.errors)) \
  X(arctan2, FLOAT, atan2(a, b)) \
  X(hypot, FLOAT, hypot(a, b)) \
  X(logaddexp, FLOAT, log_add_exp(a, b)) \
  X(close, INEXACT, is_close(a, b, call.setting)) \
  X(nextafter, FLOAT, nextafter(a, b)) \
  X(nextafter_float16, FLOAT, next_half<float16>(a, b)) \
  X(nextafter_bfloat16, FLOAT, next_half<bfloat16>(a, b))

#define GT_EXPONENTIAL(X) \
  X(exp, INEXACT, exp(a)) \
  X(exp2, INEXACT, exp2(a)) \
  X(expm1, INEXACT, expm1(a)) \
  X(log, INEXACT, log(a)) \
  X(log2, INEXACT, log2(a)) \
  X(log10, INEXACT, log10(a)) \
  X(log1p, INEXACT, log1p(a)) \
  X(angle, INEXACT, atan2(imag(a), real(a)))

#define GT_TRIGONOMETRIC(X) \
  X(sin, INEXACT, sin(a)) \
  X(cos, INEXACT, cos(a)) \
  X(tan, INEXACT, tan(a)) \
  X(sinh, INEXACT, sinh(a)) \
  X(cosh, INEXACT, cosh(a)) \
  X(tanh, INEXACT, tanh(a)) \
  X(arcsin, INEXACT, asin(a)) \
  X(arccos, INEXACT, acos(a)) \
  X(arctan, INEXACT, atan(a)) \
  X(arcsinh, INEXACT, asinh(a)) \
  X(arccosh, INEXACT, acosh(a)) \
  X(arctanh, INEXACT, atanh(a))

#define GT_SELECT(X) \
  X(where, ANY, is_nonzero(a) ? b : c) \
  X(clip, ANY, minimum(maximum(a, b), c)) \
  X(tolerance, INEXACT, allowance(a, real(b), real(c))) \
  X(within, INEXACT, is_within(a, b, real(c)))

#define GT_JOIN(first, second) GT_JOIN_EXPANDED(first, second)
#define GT_JOIN_EXPANDED(first, second) first##second

#define GT_OPERATION_NAME(name, ...) " " #name

// For the host: a line for each module, holding its name, its inputs and its operations in order.
constexpr char MAP_OPERATIONS[] =
    "cast 1" GT_CAST(GT_OPERATION_NAME)
    "\nunary 1" GT_UNARY(GT_OPERATION_NAME)
    "\narithmetic 2" GT_ARITHMETIC(GT_OPERATION_NAME)
    "\ndivision 2" GT_DIVISION(GT_OPERATION_NAME)
    "\nexponential 1" GT_EXPONENTIAL(GT_OPERATION_NAME)
    "\ntrigonometric 1" GT_TRIGONOMETRIC(GT_OPERATION_NAME)
    "\nselect 3" GT_SELECT(GT_OPERATION_NAME);
// clang-format on
