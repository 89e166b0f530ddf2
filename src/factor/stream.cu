// The reductions of matrices that are too large for registers, for each of the sizes in shapes.h.
// for GT_TYPE in float64 complex128
// for GT_SIZE in 0 1 2
#include "factor/stream_bidiagonalise.cuh"
#include "factor/stream_tridiagonalise.cuh"
#include "factor/triangularise_block.cuh"

using Columns = LongColumns<GT_TYPE, stream_rows(GT_SIZE, is_complex<GT_TYPE>)>;
using Part = Stream<Columns>;

GT_KERNEL(bidiagonalise, FactorParams, STREAM_THREADS, 1) {
  StreamBidiagonaliser<Part>(job_in_global_memory(p)).run();
}

GT_KERNEL(tridiagonalise, FactorParams, STREAM_THREADS, 1) {
  StreamTridiagonaliser<Part>(job_in_global_memory(p)).run();
}

GT_KERNEL(load_columns, FactorParams, STREAM_THREADS) {
  load_conjugate_column<Columns>(job_in_global_memory(p));
}

GT_KERNEL(triangularise, FactorParams, STREAM_THREADS, 1) {
  BlockTriangulariser<Columns>(job_in_global_memory(p)).run();
}
