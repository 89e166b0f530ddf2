// Whole factorisations of small matrices: a block runs every stage, all in shared memory.
// for GT_TYPE in float64 complex128
// for GT_METHOD in svd eigh qr
#include "factor/back_transform.cuh"
#include "factor/bidiagonalise.cuh"
#include "factor/conquer.cuh"
#include "factor/triangularise.cuh"
#include "factor/tridiagonalise.cuh"

enum class Method { svd, eigh, qr };

using Part = Tile<GT_TYPE, SMALL_ROWS>;

// The block has as many quads as the matrix can have values.
template <Spectrum SPECTRUM>
GT_DEVICE void conquer(const Job& job) {
  static_assert(Part::THREADS == SMALL_ROWS * QUAD_SIZE);
  __syncthreads();
  divide_and_conquer<SPECTRUM, SMALL_ROWS, QUAD_SIZE>(job);
}

// A warp takes a whole panel of vectors.
GT_DEVICE void back_transform(const Job& job) {
  using Transformer = BackTransformer<GT_TYPE, SMALL_ROWS, 1>;
  int warp = threadIdx.x / WARP_SIZE;
  auto& shared = reinterpret_cast<Transformer::Shared*>(dynamic_shared())[warp];
  int panels = round_up_to_panel(job.p.vector_count) / PANEL;
  __syncthreads();
  GT_NO_UNROLL
  for (int task = warp; task < job.p.side_count * panels; task += Part::WARPS) {
    Transformer(job, job.p.sides[task / panels], task % panels * PANEL, shared).run();
  }
}

template <Method METHOD>
GT_DEVICE void factorise(const Job& job) {
  if constexpr (METHOD == Method::svd) {
    Bidiagonaliser<Part>(job).run();
    conquer<Spectrum::SINGULAR_VALUES>(job);
  } else if constexpr (METHOD == Method::eigh) {
    Tridiagonaliser<Part>(job).run();
    conquer<Spectrum::EIGENVALUES>(job);
  } else {
    Triangulariser<Part>(job).run();
  }
  back_transform(job);
}

// Shared memory has room for three real SVDs on a multiprocessor, or two complex ones.
GT_KERNEL(small, FactorParams, Part::THREADS, is_complex<GT_TYPE> ? 2 : 3) {
  factorise<Method::GT_METHOD>(job_in_shared_memory(p));
}
