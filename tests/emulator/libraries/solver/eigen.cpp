// Eigendecompositions. The real ones wait for the device, so they cannot be captured.
#include "libraries/solver/solver.h"

namespace emulator {
namespace {

char job_letter(int eig_mode) { return letter_of(eig_mode, "NV"); }

template <class T>
int syevd(char job, char triangle, Matrix<T> a, RealOf<T>* values) {
  if (!is_finite(a, triangle)) return NOT_FINITE;
  auto work = lapack_work<T>(a.rows, a.rows);
  std::vector<int> integers(5 * a.rows + 3);
  int info;
  auto call = [&](const char* name, auto... real_work) {
    fortran<T>(name, job, triangle, a.rows, a.data, a.ld, values, work.data(), work.size(),
               real_work..., integers.data(), integers.size(), &info);
  };
  if constexpr (is_complex<T>) {
    auto real_work = lapack_work<RealOf<T>>(a.rows, a.rows);
    call("heevd", real_work.data(), real_work.size());
  } else {
    call("syevd");
  }
  return info;
}

// For a real matrix, `values` gets all the real parts and then all the imaginary parts.
template <class T>
int geev(char job, Matrix<T> a, T* values, Matrix<T> vectors) {
  if (!is_finite(a)) return NOT_FINITE;
  auto work = lapack_work<T>(a.rows, a.rows);
  T* no_vectors = nullptr;
  int info;
  if constexpr (is_complex<T>) {
    std::vector<RealOf<T>> real_work(2 * a.rows + 1);
    fortran<T>("geev", 'N', job, a.rows, a.data, a.ld, values, no_vectors, 1, vectors.data,
               vectors.ld, work.data(), work.size(), real_work.data(), &info);
  } else {
    fortran<T>("geev", 'N', job, a.rows, a.data, a.ld, values, values + a.rows, no_vectors, 1,
               vectors.data, vectors.ld, work.data(), work.size(), &info);
  }
  return info;
}

}  // namespace

EXPORTED int cusolverDnXsyevd_bufferSize(Handle* handle, SolverParams*, int, int, int64_t,
                                         cudaDataType, const void*, int64_t, cudaDataType,
                                         const void*, cudaDataType, size_t* device, size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

EXPORTED int cusolverDnXsyevd(Handle* handle, SolverParams*, int eig_mode, int fill_mode, int64_t n,
                              cudaDataType type, void* a_address, int64_t lda, cudaDataType type_w,
                              void* w_address, cudaDataType compute_type, void* device,
                              size_t device_size, void* host, size_t host_size, int* info) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    using T = decltype(zero);
    VALID(type_w == type_code<RealOf<T>>);
    forbid_capture(handle->stream, "syevd");
    char job = job_letter(eig_mode), triangle = triangle_letter(fill_mode);
    Matrix<T> a(a_address, n, n, lda);
    Matrix<RealOf<T>> w(w_address, n);
    run(info, [=] { return syevd(job, triangle, a, w.data); }, a, w);
  });
}

EXPORTED int cusolverDnXgeev_bufferSize(Handle* handle, SolverParams*, int, int, int64_t,
                                        cudaDataType, const void*, int64_t, cudaDataType,
                                        const void*, cudaDataType, const void*, int64_t,
                                        cudaDataType, const void*, int64_t, cudaDataType,
                                        size_t* device, size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

// A real matrix has real vectors, packed as in LAPACK, and either real or complex values.
EXPORTED int cusolverDnXgeev(Handle* handle, SolverParams*, int wants_left, int eig_mode, int64_t n,
                             cudaDataType type, void* a_address, int64_t lda, cudaDataType type_w,
                             void* w_address, cudaDataType, void*, int64_t,
                             cudaDataType type_vectors, void* vectors_address, int64_t ldv,
                             cudaDataType compute_type, void* device, size_t device_size,
                             void* host, size_t host_size, int* info) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    using T = decltype(zero);
    VALID(!wants_left && type_vectors == type);
    VALID(type_w == type || type_w == type_code<std::complex<RealOf<T>>>);
    forbid_capture(handle->stream, "geev");
    char job = job_letter(eig_mode);
    Matrix<T> a(a_address, n, n, lda), w(w_address, is_complex<T> ? n : 2 * n);
    Matrix<T> vectors(vectors_address, job == 'V' ? n : 0, n, ldv);
    auto compute = [=] {
      std::vector<T> values(w.rows);
      int status = geev(job, a, values.data(), vectors);
      for (int64_t i = 0; i < w.rows; ++i) w(i) = values[type_w == type ? i : i / 2 + i % 2 * n];
      return status;
    };
    run(info, compute, w, vectors);
  });
}

}  // namespace emulator
