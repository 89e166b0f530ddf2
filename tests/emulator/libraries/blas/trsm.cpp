// Triangular systems.
#include "libraries/library.h"

namespace emulator {

#define DEFINE_TRSM(name, T)                                                                      \
  EXPORTED int name(Handle* handle, int side, int fill_mode, int operation, int diagonal,         \
                    int64_t m, int64_t n, const T* alpha, const T* a_address, int64_t lda,        \
                    T* b_address, int64_t ldb) {                                                  \
    return library_call(#name, [&] {                                                              \
      SUPPORTED(letter_of(side, "LR") == 'L');                                                    \
      VALID(alpha && !is_device_memory(alpha));                                                   \
      Matrix<T> a(a_address, m, m, lda), b(b_address, m, n, ldb);                                 \
      char triangle = triangle_letter(fill_mode), transposition = operation_letter(operation);    \
      char unit = letter_of(diagonal, "NU");                                                      \
      enqueue(use(handle).stream, [=, factor = *alpha] {                                          \
        fortran<T>("trsm", 'L', triangle, transposition, unit, m, n, factor, a.data, lda, b.data, \
                   ldb);                                                                          \
      });                                                                                         \
    });                                                                                           \
  }

DEFINE_TRSM(cublasStrsm_v2_64, float)
DEFINE_TRSM(cublasDtrsm_v2_64, double)
DEFINE_TRSM(cublasCtrsm_v2_64, Complex64)
DEFINE_TRSM(cublasZtrsm_v2_64, Complex128)

}  // namespace emulator
