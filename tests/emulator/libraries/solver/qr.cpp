// QR: the Householder factorisation, and forming Q from it.
#include "libraries/solver/solver.h"

namespace emulator {
namespace {

template <class T>
void form_q(const char* name, const Handle& handle, int m, int n, int k, T* a_address, int lda,
            const T* tau_address, T* workspace, int workspace_length, int* info) {
  VALID(m >= n && n >= k);
  VALID(workspace_length >= int(DEVICE_WORKSPACE / sizeof(T)));
  Matrix<T> a(a_address, m, n, lda), tau(tau_address, k), scratch(workspace, workspace_length);
  auto compute = [=] {
    auto work = lapack_work<T>(m, n);
    int status;
    fortran<T>(is_complex<T> ? "ungqr" : "orgqr", m, n, k, a.data, lda, tau.data, work.data(),
               work.size(), &status);
    return status;
  };
  run_solver(name, handle, scratch.data, info, compute, a);
}

}  // namespace

EXPORTED int cusolverDnXgeqrf_bufferSize(Handle* handle, SolverParams*, int64_t, int64_t,
                                         cudaDataType, const void*, int64_t, cudaDataType,
                                         const void*, cudaDataType, size_t* device, size_t* host) {
  return report_workspace(__func__, handle, device, host);
}

EXPORTED int cusolverDnXgeqrf(Handle* handle, SolverParams*, int64_t m, int64_t n,
                              cudaDataType type, void* a_address, int64_t lda,
                              cudaDataType type_tau, void* tau_address, cudaDataType compute_type,
                              void* device, size_t device_size, void* host, size_t host_size,
                              int* info) {
  Workspace workspace = {device, device_size, host, host_size};
  return generic_call(__func__, handle, type, compute_type, workspace, [&](auto zero, auto run) {
    using T = decltype(zero);
    VALID(type_tau == type);
    Matrix<T> a(a_address, m, n, lda), tau(tau_address, std::min(m, n));
    auto compute = [=] {
      auto work = lapack_work<T>(m, n);
      int status;
      fortran<T>("geqrf", m, n, a.data, lda, tau.data, work.data(), work.size(), &status);
      return status;
    };
    run(info, compute, a, tau);
  });
}

#define FORM_Q(name, T)                                                                        \
  EXPORTED int name##_bufferSize(Handle* handle, int m, int n, int k, const T*, int, const T*, \
                                 int* length) {                                                \
    return library_call(__func__, [&] {                                                        \
      use(handle);                                                                             \
      VALID(m >= n && n >= k);                                                                 \
      *length = DEVICE_WORKSPACE / sizeof(T);                                                  \
    });                                                                                        \
  }                                                                                            \
  EXPORTED int name(Handle* handle, int m, int n, int k, T* a, int lda, const T* tau, T* work, \
                    int length, int* info) {                                                   \
    return library_call(                                                                       \
        #name, [&] { form_q(#name, use(handle), m, n, k, a, lda, tau, work, length, info); }); \
  }
FORM_Q(cusolverDnSorgqr, float)
FORM_Q(cusolverDnDorgqr, double)
FORM_Q(cusolverDnCungqr, Complex64)
FORM_Q(cusolverDnZungqr, Complex128)

}  // namespace emulator
