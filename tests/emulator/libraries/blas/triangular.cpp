// Triangular solves and batched LU. Arrays of pointers are on the device, and read as the work
// runs.
#include "libraries/blas/blas.h"

namespace emulator {
namespace {

// Returns the solve as a function of the two matrices' addresses.
template <class T>
auto triangular_solver(const Handle& handle, int side_mode, int fill_mode, int operation_code,
                       int diagonal_type, int64_t m, int64_t n, const T* scale, int64_t lda,
                       int64_t ldb) {
  char side = letter_of(side_mode, "LR"), triangle = triangle_letter(fill_mode);
  char operation = operation_letter(operation_code), diagonal = letter_of(diagonal_type, "NU");
  int64_t order = side == 'L' ? m : n;
  VALID(m >= 0 && n >= 0);
  VALID(lda >= std::max<int64_t>(order, 1) && ldb >= std::max<int64_t>(m, 1));
  Scalar<T> alpha(handle, scale);
  return [=](const T* a, T* b) {
    fortran<T>("trsm", side, triangle, operation, diagonal, m, n, alpha.get(),
               Matrix<T>(a, order, order, lda).data, lda, Matrix<T>(b, m, n, ldb).data, ldb);
  };
}

template <class T>
void getrf_batched(const Handle& handle, int n, T* const* addresses, int lda, int* pivots,
                   int* info_address, int batch) {
  VALID(n >= 0 && lda >= std::max(n, 1));
  Matrix<T*> a(addresses, batch);
  Matrix<int> info(info_address, batch);
  if (pivots) Matrix<int>(pivots, int64_t(n) * batch);
  enqueue(handle.stream, [=] {
    for (int64_t i = 0; i < batch; ++i) {
      info(i) = factor_lu(Matrix<T>(a(i), n, n, lda), pivots ? pivots + i * n : nullptr);
    }
  });
}

template <class T>
void getrs_batched(const Handle& handle, int operation_code, int n, int columns,
                   const T* const* lu_addresses, int lda, const int* pivots, T* const* b_addresses,
                   int ldb, int* host_info, int batch) {
  char operation = operation_letter(operation_code);
  VALID(n >= 0 && columns >= 0 && std::min(lda, ldb) >= std::max(n, 1));
  VALID(host_info && !is_device_memory(host_info));
  Matrix<T*> lu(lu_addresses, batch), b(b_addresses, batch);
  if (pivots) Matrix<int>(pivots, int64_t(n) * batch);
  *host_info = 0;
  enqueue(handle.stream, [=] {
    for (int64_t i = 0; i < batch; ++i) {
      solve_from_lu(operation, Matrix<T>(lu(i), n, n, lda), pivots ? pivots + i * n : nullptr,
                    Matrix<T>(b(i), n, columns, ldb));
    }
  });
}

}  // namespace

#define TRSM(letter, T, Int, suffix)                                                              \
  EXPORTED int cublas##letter##trsm_v2##suffix(Handle* handle, int side, int fill, int operation, \
                                               int diagonal, Int m, Int n, const T* alpha,        \
                                               const T* a, Int lda, T* b, Int ldb) {              \
    return library_call(__func__, [&] {                                                           \
      auto solve =                                                                                \
          triangular_solver(use(handle), side, fill, operation, diagonal, m, n, alpha, lda, ldb); \
      enqueue(handle->stream, [=] { solve(a, b); });                                              \
    });                                                                                           \
  }                                                                                               \
  EXPORTED int cublas##letter##trsmBatched##suffix(                                               \
      Handle* handle, int side, int fill, int operation, int diagonal, Int m, Int n,              \
      const T* alpha, const T* const* a, Int lda, T* const* b, Int ldb, Int batch) {              \
    return library_call(__func__, [&] {                                                           \
      auto solve =                                                                                \
          triangular_solver(use(handle), side, fill, operation, diagonal, m, n, alpha, lda, ldb); \
      enqueue(handle->stream, [solve, a = Matrix<T*>(a, batch), b = Matrix<T*>(b, batch)] {       \
        for (int64_t i = 0; i < a.rows; ++i) solve(a(i), b(i));                                   \
      });                                                                                         \
    });                                                                                           \
  }
#define TRSMS(letter, T) TRSM(letter, T, int, ) TRSM(letter, T, int64_t, _64)
FOR_EACH_BLAS_TYPE(TRSMS)

#define BATCHED_LU(letter, T)                                                                  \
  EXPORTED int cublas##letter##getrfBatched(Handle* handle, int n, T* const* a, int lda,       \
                                            int* pivots, int* info, int batch) {               \
    return library_call(__func__,                                                              \
                        [&] { getrf_batched(use(handle), n, a, lda, pivots, info, batch); });  \
  }                                                                                            \
  EXPORTED int cublas##letter##getrsBatched(Handle* handle, int operation, int n, int columns, \
                                            const T* const* lu, int lda, const int* pivots,    \
                                            T* const* b, int ldb, int* info, int batch) {      \
    return library_call(__func__, [&] {                                                        \
      getrs_batched(use(handle), operation, n, columns, lu, lda, pivots, b, ldb, info, batch); \
    });                                                                                        \
  }
FOR_EACH_BLAS_TYPE(BATCHED_LU)

}  // namespace emulator
