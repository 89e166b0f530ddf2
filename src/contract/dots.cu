// Each result as a dot product of its own, shared among anything from one thread to many blocks.
// This serves every dtype and layout, and is the fastest where operands are not reused: tiny
// contractions, matrix-vector products and batches of dot products.
//
// clang-format off
// for GT_TYPE in boolean uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128
// clang-format on

#include "common/warp.cuh"
#include "contract/shared.cuh"

template <bool First, class A, class B>
struct Either {
  using type = A;
};

template <class A, class B>
struct Either<false, A, B> {
  using type = B;
};

using T = GT_TYPE;

// A few products at a time are added up as a Short, and those sums as a Long. So single precision
// loses nothing over a long sum, yet does little arithmetic in double precision.
constexpr bool IS_WHOLE = is_integer<T> || is_same<T, boolean>;
using Whole = Either<sizeof(T) == 8, uint64, uint32>::type;
using Short = Either<IS_WHOLE, Whole, Either<is_half<T>, float32, T>::type>::type;
using Long = Either<IS_WHOLE, uint64, Either<is_complex<T>, complex128, float64>::type>::type;

constexpr int MAX_THREADS = 1024;
constexpr int IN_FLIGHT = sizeof(T) == 16 ? 4 : 8;

// The sum over terms first, first + step, ... before `stop`. Each call of `next` gives the offsets
// of one more of them.
template <int Count, class Next>
GT_DEVICE Long sum_terms(const char* a, const char* b, uint64_t first, uint64_t stop, uint32_t step,
                         Next next) {
  Long total = {};
  GT_NO_UNROLL
  for (; first < stop; first += Count * step) {
    int32_t left = stop - first < Count * step ? int32_t(stop - first) : Count * step;
    T x[Count] = {};
    T y[Count] = {};
    GT_UNROLL
    for (int i = 0; i < Count; ++i, left -= step) {
      Offsets<2> term = next(left > 0);
      if (left > 0) {
        x[i] = element_at<T>(a + term.of[0]);
        y[i] = element_at<T>(b + term.of[1]);
      }
    }
    Short sum = {};
    GT_UNROLL
    for (int i = 0; i < Count; ++i) {
      sum = multiply_add(convert<Short>(x[i]), convert<Short>(y[i]), sum);
    }
    total = total + convert<Long>(sum);
  }
  return total;
}

// Adds up the threads that share a result. Only the one that holds term 0 gets the whole sum.
GT_DEVICE Long sum_over_block(const DotsPlan& plan, Long sum, bool holds_first_term) {
  __shared__ Long sums[MAX_THREADS];
  uint32_t stride = 1 << plan.low_result_bits;
  uint32_t span = stride << plan.term_bits;
  GT_NO_UNROLL
  for (; stride < span && stride < WARP_SIZE; stride *= 2) sum = sum + shuffle_xor(sum, stride);
  if (stride == span) return sum;
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (holds_first_term) {
    for (uint32_t other = stride; other < span; other += stride) {
      sum = sum + sums[threadIdx.x + other];
    }
  }
  __syncthreads();
  return sum;
}

GT_DEVICE void dots(const DotsPlan& plan, const char* axes) {
  uint32_t split = quotient(blockIdx.x, plan.groups);
  uint32_t group = blockIdx.x - split * uint32_t(plan.groups.extent);
  uint32_t low_bits = plan.low_result_bits;
  uint32_t sharers = 1 << plan.term_bits;
  uint32_t term = threadIdx.x >> low_bits & (sharers - 1);
  uint32_t slot = (threadIdx.x >> (low_bits + plan.term_bits) << low_bits) |
                  (threadIdx.x & ((1 << low_bits) - 1));
  uint64_t result = uint64_t(group) * (blockDim.x >> plan.term_bits) + slot;
  bool wanted = result < plan.results;

  Offsets<3> start = offsets_at(group_at<3>(axes, 0), wanted ? result : 0);
  const char* a = plan.data.a + start.of[0];
  const char* b = plan.data.b + start.of[1];
  uint64_t first = split * plan.terms_per_split;
  uint64_t stop = first + plan.terms_per_split;
  if (stop > plan.terms) stop = plan.terms;
  if (!wanted) stop = 0;
  first += term;

  const auto& terms = group_at<2>(axes, plan.terms_at);
  wait_for_predecessor();
  Long sum;
  if (terms.rank == 1) {
    const int64_t* stride = terms.axis[0].stride;
    Offsets<2> step = {{sharers * stride[0], sharers * stride[1]}};
    Offsets<2> at = {{int64_t(first) * stride[0], int64_t(first) * stride[1]}};
    sum = sum_terms<IN_FLIGHT>(a, b, first, stop, sharers, [&](bool) {
      Offsets<2> current = at;
      at = {{at.of[0] + step.of[0], at.of[1] + step.of[1]}};
      return current;
    });
  } else {
    uint64_t at = first - sharers;
    sum = sum_terms<4>(a, b, first, stop, sharers, [&](bool needed) {
      at += sharers;
      return needed ? offsets_at(terms, at) : Offsets<2>{};
    });
  }
  sum = sum_over_block(plan, sum, term == 0);

  if (plan.splits > 1) {
    Long* partials =
        reinterpret_cast<Long*>(plan.data.partials) + (wanted ? result : 0) * plan.splits;
    if (wanted && term == 0) partials[split] = sum;
    if (!arrives_last(plan.data.arrivals + group, plan.splits)) return;
    sum = {};
    for (uint32_t each = term; wanted && each < plan.splits; each += sharers) {
      sum = sum + partials[each];
    }
    sum = sum_over_block(plan, sum, term == 0);
  }
  if (wanted && term == 0) set_element(plan.data.out + start.of[2], convert<T>(sum));
}

GT_EAGER_KERNEL(dots_compact, CompactDotsParams, MAX_THREADS) { dots(p.plan, p.axes); }

GT_EAGER_KERNEL(dots_full, FullDotsParams, MAX_THREADS) { dots(p.plan, p.axes); }
