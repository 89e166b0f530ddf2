// cuBLAS handles and their settings.
#include "libraries/library.h"

namespace emulator {

const Statuses STATUS = {
    .not_initialized = 1, .invalid_value = 7, .execution_failed = 13, .not_supported = 15};

EXPORTED int cublasCreate_v2(Handle** handle) {
  return library_call(__func__, [&] { *handle = new Handle; });
}

EXPORTED int cublasDestroy_v2(Handle* handle) {
  return library_call(__func__, [&] { delete handle; });
}

EXPORTED int cublasSetStream_v2(Handle* handle, CUstream stream) {
  return library_call(__func__, [&] { use(handle).stream = stream; });
}

EXPORTED int cublasSetWorkspace_v2(Handle* handle, void* workspace, size_t size) {
  return library_call(__func__, [&] {
    VALID(reinterpret_cast<uintptr_t>(workspace) % 256 == 0);
    check_range(workspace, size, use(handle).context->device);
  });
}

EXPORTED int cublasSetMathMode(Handle* handle, int) {
  return library_call(__func__, [&] { use(handle); });
}

EXPORTED const char* cublasGetStatusName(int status) {
  static const std::map<int, const char*> names = {
      {0, "CUBLAS_STATUS_SUCCESS"},           {1, "CUBLAS_STATUS_NOT_INITIALIZED"},
      {3, "CUBLAS_STATUS_ALLOC_FAILED"},      {7, "CUBLAS_STATUS_INVALID_VALUE"},
      {13, "CUBLAS_STATUS_EXECUTION_FAILED"}, {14, "CUBLAS_STATUS_INTERNAL_ERROR"},
      {15, "CUBLAS_STATUS_NOT_SUPPORTED"},
  };
  return names.count(status) ? names.at(status) : "<unknown>";
}

EXPORTED const char* cublasGetStatusString(int status) { return cublasGetStatusName(status); }

}  // namespace emulator
