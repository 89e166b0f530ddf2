// Cholesky and LU.
#include "libraries/solver/solver.h"

namespace emulator {
namespace {

// Solves with the factors from getrf. Without pivots, no rows were exchanged.
template <class T>
void solve_from_lu(char operation, Matrix<T> lu, const int64_t* pivots, Matrix<T> b) {
  std::vector<int> rows(lu.rows);
  for (int i = 0; i < lu.rows; ++i) rows[i] = pivots ? pivots[i] : i + 1;
  if (std::any_of(rows.begin(), rows.end(), [&](int row) { return row < 1 || row > lu.rows; })) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a pivot is out of range");
  }
  int info;
  fortran<T>("getrs", operation, lu.rows, b.columns, lu.data, lu.ld, rows.data(), b.data, b.ld,
             &info);
}

// Returns LAPACK's `info`.
template <class T>
int factor_lu(Matrix<T> a, int64_t* pivots) {
  std::vector<int> rows(std::min(a.rows, a.columns));
  int info;
  fortran<T>("getrf", a.rows, a.columns, a.data, a.ld, rows.data(), &info);
  std::copy(rows.begin(), rows.end(), pivots);
  return info;
}

}  // namespace

EXPORTED int cusolverDnXpotrf_bufferSize(Handle* handle, SolverParams*, int, int64_t, cudaDataType,
                                         const void*, int64_t, cudaDataType, size_t* device,
                                         size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

EXPORTED int cusolverDnXpotrf(Handle* handle, SolverParams*, int fill_mode, int64_t n,
                              cudaDataType type, void* a_address, int64_t lda,
                              cudaDataType compute_type, void* device, size_t device_size,
                              void* host, size_t host_size, int* info) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    using T = decltype(zero);
    char triangle = triangle_letter(fill_mode);
    Matrix<T> a(a_address, n, n, lda);
    auto compute = [=] {
      int status;
      fortran<T>("potrf", triangle, n, a.data, lda, &status);
      return status;
    };
    run(info, compute, a);
  });
}

EXPORTED int cusolverDnXgetrf_bufferSize(Handle* handle, SolverParams*, int64_t, int64_t,
                                         cudaDataType, const void*, int64_t, cudaDataType,
                                         size_t* device, size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

EXPORTED int cusolverDnXgetrf(Handle* handle, SolverParams*, int64_t m, int64_t n,
                              cudaDataType type, void* a_address, int64_t lda, int64_t* pivots,
                              cudaDataType compute_type, void* device, size_t device_size,
                              void* host, size_t host_size, int* info) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    Matrix<decltype(zero)> a(a_address, m, n, lda);
    SUPPORTED(pivots);
    Matrix<int64_t>(pivots, std::min(m, n));
    run(info, [=] { return factor_lu(a, pivots); }, a);
  });
}

EXPORTED int cusolverDnXgetrs(Handle* handle, SolverParams*, int operation_code, int64_t n,
                              int64_t columns, cudaDataType type, const void* lu_address,
                              int64_t lda, const int64_t* pivots, cudaDataType type_b,
                              void* b_address, int64_t ldb, int* info) {
  const char* name = __func__;
  return library_call(name, [&] {
    VALID(type_b == type);
    with_type(type, [&](auto zero) {
      char operation = operation_letter(operation_code);
      Matrix<decltype(zero)> lu(lu_address, n, n, lda), b(b_address, n, columns, ldb);
      if (pivots) Matrix<int64_t>(pivots, n);
      auto compute = [=] {
        solve_from_lu(operation, lu, pivots, b);
        return 0;
      };
      run_solver(name, use(handle), /*workspace=*/nullptr, info, compute, b);
    });
  });
}

}  // namespace emulator
