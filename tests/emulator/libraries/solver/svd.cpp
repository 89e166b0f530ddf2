// Singular value decompositions. The real ones wait for the device, so they cannot be captured.
#include "libraries/solver/solver.h"

namespace emulator {
namespace {

// How many vectors a LAPACK job letter asks for.
int64_t vector_count(char job, int64_t length, int64_t rank) {
  SUPPORTED(job != 'O');
  VALID(job == 'A' || job == 'S' || job == 'N');
  return job == 'A' ? length : job == 'S' ? rank : 0;
}

template <class T>
int gesvd(char job_u, char job_vt, Matrix<T> a, RealOf<T>* s, T* u, int64_t ldu, T* vt,
          int64_t ldvt) {
  if (!is_finite(a)) return NOT_FINITE;
  auto work = lapack_work<T>(a.rows, a.columns);
  int info;
  auto call = [&](auto... rest) {
    fortran<T>("gesvd", job_u, job_vt, a.rows, a.columns, a.data, a.ld, s, u, ldu, vt, ldvt,
               work.data(), work.size(), rest..., &info);
  };
  if constexpr (is_complex<T>) {
    call(std::vector<RealOf<T>>(5 * std::min(a.rows, a.columns) + 1).data());
  } else {
    call();
  }
  return info;
}

}  // namespace

EXPORTED int cusolverDnXgesvd_bufferSize(Handle* handle, SolverParams*, signed char, signed char,
                                         int64_t, int64_t, cudaDataType, const void*, int64_t,
                                         cudaDataType, const void*, cudaDataType, const void*,
                                         int64_t, cudaDataType, const void*, int64_t, cudaDataType,
                                         size_t* device, size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

EXPORTED int cusolverDnXgesvd(Handle* handle, SolverParams*, signed char job_u, signed char job_vt,
                              int64_t m, int64_t n, cudaDataType type, void* a_address, int64_t lda,
                              cudaDataType type_s, void* s_address, cudaDataType type_u,
                              void* u_address, int64_t ldu, cudaDataType type_vt, void* vt_address,
                              int64_t ldvt, cudaDataType compute_type, void* device,
                              size_t device_size, void* host, size_t host_size, int* info) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    using T = decltype(zero);
    VALID(m >= n);
    VALID(type_s == type_code<RealOf<T>> && type_u == type && type_vt == type);
    forbid_capture(handle->stream, "gesvd");
    Matrix<T> a(a_address, m, n, lda);
    Matrix<RealOf<T>> s(s_address, n);
    Matrix<T> u(u_address, m, vector_count(job_u, m, n), ldu);
    Matrix<T> vt(vt_address, vector_count(job_vt, n, n), n, ldvt);
    auto compute = [=] { return gesvd(job_u, job_vt, a, s.data, u.data, ldu, vt.data, ldvt); };
    run(info, compute, s, u, vt);
  });
}

EXPORTED int cusolverDnXgesvdp_bufferSize(Handle* handle, SolverParams*, int, int, int64_t, int64_t,
                                          cudaDataType, const void*, int64_t, cudaDataType,
                                          const void*, cudaDataType, const void*, int64_t,
                                          cudaDataType, const void*, int64_t, cudaDataType,
                                          size_t* device, size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

// Unlike gesvd, this takes any shape and returns V itself.
EXPORTED int cusolverDnXgesvdp(Handle* handle, SolverParams*, int wants_vectors, int economical,
                               int64_t m, int64_t n, cudaDataType type, void* a_address,
                               int64_t lda, cudaDataType type_s, void* s_address,
                               cudaDataType type_u, void* u_address, int64_t ldu,
                               cudaDataType type_v, void* v_address, int64_t ldv,
                               cudaDataType compute_type, void* device, size_t device_size,
                               void* host, size_t host_size, int* info, double* host_perturbation) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    using T = decltype(zero);
    VALID(type_s == type_code<RealOf<T>> && type_u == type && type_v == type);
    VALID(host_perturbation && !is_device_memory(host_perturbation));
    forbid_capture(handle->stream, "gesvdp");
    char job = !wants_vectors ? 'N' : economical ? 'S' : 'A';
    int64_t rank = std::min(m, n);
    Matrix<T> a(a_address, m, n, lda);
    Matrix<RealOf<T>> s(s_address, rank);
    Matrix<T> u(u_address, m, vector_count(job, m, rank), ldu);
    Matrix<T> v(v_address, n, vector_count(job, n, rank), ldv);
    auto compute = [=] {
      int64_t ldvt = std::max<int64_t>(v.columns, 1);
      std::vector<T> vt(ldvt * n);
      int status = gesvd(job, job, a, s.data, u.data, ldu, vt.data(), ldvt);
      v.for_each([&](int64_t row, int64_t column, T& value) {
        value = vt[row * ldvt + column];
        if constexpr (is_complex<T>) value = std::conj(value);
      });
      return status;
    };
    *host_perturbation = 0;
    run(info, compute, s, u, v);
  });
}

}  // namespace emulator
