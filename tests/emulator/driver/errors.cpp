// The names and descriptions of the statuses that the emulator returns or tests inject.
#include "driver/calls.h"

namespace emulator {
namespace {

struct ErrorText {
  CUresult status;
  const char* name;
  const char* description;
};

#define ERROR_TEXT(name, description) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, description}

constexpr ErrorText ERROR_TEXTS[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    ERROR_TEXT(INVALID_VALUE, "invalid argument"),
    ERROR_TEXT(OUT_OF_MEMORY, "out of memory"),
    ERROR_TEXT(NOT_INITIALIZED, "initialization error"),
    ERROR_TEXT(DEINITIALIZED, "driver shutting down"),
    ERROR_TEXT(STUB_LIBRARY, "the driver is a stub library"),
    ERROR_TEXT(DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    ERROR_TEXT(NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR_TEXT(INVALID_DEVICE, "invalid device ordinal"),
    ERROR_TEXT(INVALID_IMAGE, "device kernel image is invalid"),
    ERROR_TEXT(INVALID_CONTEXT, "invalid device context"),
    ERROR_TEXT(ECC_UNCORRECTABLE, "uncorrectable ECC error"),
    ERROR_TEXT(INVALID_PTX, "a PTX JIT compilation failed"),
    ERROR_TEXT(UNSUPPORTED_PTX_VERSION, "the PTX version is not supported"),
    ERROR_TEXT(INVALID_HANDLE, "invalid resource handle"),
    ERROR_TEXT(ILLEGAL_STATE, "the operation cannot be performed in the present state"),
    ERROR_TEXT(NOT_FOUND, "named symbol not found"),
    ERROR_TEXT(NOT_READY, "device not ready"),
    ERROR_TEXT(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ERROR_TEXT(LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    ERROR_TEXT(LAUNCH_TIMEOUT, "the launch timed out and was terminated"),
    ERROR_TEXT(ILLEGAL_INSTRUCTION, "an illegal instruction was encountered"),
    ERROR_TEXT(MISALIGNED_ADDRESS, "misaligned address"),
    ERROR_TEXT(LAUNCH_FAILED, "unspecified launch failure"),
    ERROR_TEXT(COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"),
    ERROR_TEXT(NOT_PERMITTED, "operation not permitted"),
    ERROR_TEXT(NOT_SUPPORTED, "operation not supported"),
    ERROR_TEXT(SYSTEM_DRIVER_MISMATCH, "the display driver and the CUDA driver do not match"),
    ERROR_TEXT(STREAM_CAPTURE_UNSUPPORTED, "operation not permitted when stream is capturing"),
    ERROR_TEXT(STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture"),
    ERROR_TEXT(STREAM_CAPTURE_UNMATCHED, "the capture was not begun in this stream"),
    ERROR_TEXT(STREAM_CAPTURE_ISOLATION, "dependency created on uncaptured work"),
    ERROR_TEXT(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing stream"),
    ERROR_TEXT(STREAM_CAPTURE_WRONG_THREAD, "the capture was begun by another thread"),
    ERROR_TEXT(CAPTURED_EVENT, "the event was last recorded in a capturing stream"),
    ERROR_TEXT(UNKNOWN, "unknown error"),
};

const ErrorText& error_text(CUresult status) {
  for (auto& text : ERROR_TEXTS) {
    if (text.status == status) return text;
  }
  return error_text(CUDA_ERROR_UNKNOWN);
}

}  // namespace

DRIVER_CALL(cuGetErrorName, CUresult status, const char** name) { *name = error_text(status).name; }

DRIVER_CALL(cuGetErrorString, CUresult status, const char** description) {
  *description = error_text(status).description;
}

}  // namespace emulator
