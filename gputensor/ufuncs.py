"""The table of elementwise operations. Each is named after NumPy's ufunc and takes its type rules
from it; its kernel is the line of the same name in src/map/operations.h.
"""

from gputensor._ops.elementwise import operation as _operation

absolute = _operation("absolute", "``abs(x)``; the modulus of a complex number.")
add = _operation("add", "``x1 + x2``")
arccos = _operation("arccos", "The inverse cosine.")
arccosh = _operation("arccosh", "The inverse hyperbolic cosine.")
arcsin = _operation("arcsin", "The inverse sine.")
arcsinh = _operation("arcsinh", "The inverse hyperbolic sine.")
arctan = _operation("arctan", "The inverse tangent.")
arctan2 = _operation("arctan2", "The angle of the point ``(x2, x1)``.")
arctanh = _operation("arctanh", "The inverse hyperbolic tangent.")
bitwise_and = _operation("bitwise_and", "``x1 & x2``")
bitwise_or = _operation("bitwise_or", "``x1 | x2``")
bitwise_xor = _operation("bitwise_xor", "``x1 ^ x2``")
ceil = _operation("ceil", "The smallest whole number that is not below `x`.")
conjugate = _operation("conjugate", "The complex conjugate.")
copysign = _operation("copysign", "`x1` with the sign of `x2`.")
cos = _operation("cos", "The cosine.")
cosh = _operation("cosh", "The hyperbolic cosine.")
divide = _operation("divide", "``x1 / x2``")
equal = _operation("equal", "``x1 == x2``")
exp = _operation("exp", "The exponential.")
exp2 = _operation("exp2", "``2 ** x``")
expm1 = _operation("expm1", "``exp(x) - 1``, accurate near 0.")
floor = _operation("floor", "The largest whole number that is not above `x`.")
floor_divide = _operation("floor_divide", "``x1 // x2``; 0 for an integer divided by 0.")
fmod = _operation("fmod", "The remainder with the sign of `x1`.")
greater = _operation("greater", "``x1 > x2``")
greater_equal = _operation("greater_equal", "``x1 >= x2``")
hypot = _operation("hypot", "``sqrt(x1**2 + x2**2)``, without overflow.")
invert = _operation("invert", "``~x``")
isfinite = _operation("isfinite", "Whether `x` is neither infinite nor NaN.")
isinf = _operation("isinf", "Whether `x` is infinite.")
isnan = _operation("isnan", "Whether `x` is NaN.")
left_shift = _operation("left_shift", "``x1 << x2``")
less = _operation("less", "``x1 < x2``")
less_equal = _operation("less_equal", "``x1 <= x2``")
log = _operation("log", "The natural logarithm.")
log10 = _operation("log10", "The logarithm to base 10.")
log1p = _operation("log1p", "``log(1 + x)``, accurate near 0.")
log2 = _operation("log2", "The logarithm to base 2.")
logaddexp = _operation("logaddexp", "``log(exp(x1) + exp(x2))``, without overflow.")
logical_and = _operation("logical_and", "Whether both are nonzero.")
logical_not = _operation("logical_not", "Whether `x` is zero.")
logical_or = _operation("logical_or", "Whether either is nonzero.")
logical_xor = _operation("logical_xor", "Whether just one is nonzero.")
maximum = _operation("maximum", "The larger of the two; NaN if either is.")
minimum = _operation("minimum", "The smaller of the two; NaN if either is.")
multiply = _operation("multiply", "``x1 * x2``")
negative = _operation("negative", "``-x``")
nextafter = _operation("nextafter", "The next number of the dtype after `x1`, towards `x2`.")
not_equal = _operation("not_equal", "``x1 != x2``")
positive = _operation("positive", "``+x``")
power = _operation("power", "``x1 ** x2``. Integers to a negative power raise ValueError.")
reciprocal = _operation("reciprocal", "``1 / x``, in the dtype of `x`.")
remainder = _operation("remainder", "``x1 % x2``, with the sign of `x2`.")
right_shift = _operation("right_shift", "``x1 >> x2``")
rint = _operation("rint", "The nearest whole number, ties to even.")
sign = _operation("sign", "``x / abs(x)``, and 0 at 0.")
signbit = _operation("signbit", "Whether the sign bit is set.")
sin = _operation("sin", "The sine.")
sinh = _operation("sinh", "The hyperbolic sine.")
sqrt = _operation("sqrt", "The square root.")
square = _operation("square", "``x * x``")
subtract = _operation("subtract", "``x1 - x2``")
tan = _operation("tan", "The tangent.")
tanh = _operation("tanh", "The hyperbolic tangent.")
trunc = _operation("trunc", "`x` rounded towards 0.")

abs = absolute
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_invert = invert
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
conj = conjugate
mod = remainder
pow = power
true_divide = divide
