#include "driver/streams.h"

#include <algorithm>

struct CUevent_st {
  CUcontext context;
  std::weak_ptr<emulator::Capture> capture;
};

namespace emulator {
namespace {

auto& streams = immortal<std::vector<CUstream>>();

bool is_default(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

[[noreturn]] void invalidate(Capture& capture, CUresult status, const char* operation) {
  capture.invalidated = true;
  fail(status, "%s is not allowed during stream capture", operation);
}

void synchronize_context(CUcontext context) {
  for (CUstream stream : streams) {
    if (stream->context == context) forbid_capture(stream, "synchronising the context");
  }
}

}  // namespace

const std::vector<CUstream>& created_streams() { return streams; }

CUstream_st& resolve(CUstream stream) {
  if (!is_default(stream)) {
    bool exists = std::count(streams.begin(), streams.end(), stream);
    REQUIRE(exists, CUDA_ERROR_INVALID_HANDLE);
    return *stream;
  }
  CUcontext context = current_context();
  for (CUstream other : streams) {
    if (other->capture && other->context == context && !(other->flags & CU_STREAM_NON_BLOCKING)) {
      invalidate(*other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "using the legacy stream");
    }
  }
  static CUstream_st legacy[DEVICE_COUNT] = {{primary_context(0)}, {primary_context(1)}};
  return legacy[context->device];
}

void enqueue(CUstream stream, Work work) {
  auto& capture = resolve(stream).capture;
  if (!capture) return work();
  REQUIRE(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  capture->work.push_back(std::move(work));
}

void forbid_capture(CUstream stream, const char* operation) {
  if (auto& capture = resolve(stream).capture) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, operation);
  }
}

DRIVER_CALL(cuStreamCreate, CUstream* stream, unsigned flags) {
  *stream = streams.emplace_back(new CUstream_st{current_context(), flags});
}

DRIVER_CALL(cuStreamDestroy, CUstream stream) {
  auto found = std::find(streams.begin(), streams.end(), stream);
  REQUIRE(found != streams.end(), CUDA_ERROR_INVALID_HANDLE);
  streams.erase(found);
  delete stream;
}

DRIVER_CALL(cuStreamSynchronize, CUstream stream) { forbid_capture(stream, "synchronising"); }

DRIVER_CALL(cuCtxSynchronize) { synchronize_context(current_context()); }

DRIVER_CALL(cuCtxSynchronize_v2, CUcontext context) {
  synchronize_context(context ? context : current_context());
}

DRIVER_CALL(cuEventCreate, CUevent* event, unsigned) { *event = new CUevent_st{current_context()}; }

DRIVER_CALL(cuEventDestroy, CUevent event) {
  REQUIRE(event, CUDA_ERROR_INVALID_HANDLE);
  delete event;
}

DRIVER_CALL(cuEventRecord, CUevent event, CUstream handle) {
  CUstream_st& stream = resolve(handle);
  REQUIRE(event && event->context == stream.context, CUDA_ERROR_INVALID_HANDLE);
  event->capture = stream.capture;
}

// Waiting for a captured event draws the stream into that capture.
DRIVER_CALL(cuStreamWaitEvent, CUstream handle, CUevent event, unsigned) {
  REQUIRE(event, CUDA_ERROR_INVALID_HANDLE);
  CUstream_st& stream = resolve(handle);
  auto capture = event->capture.lock();
  if (stream.capture && stream.capture != capture) {
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "waiting for outside work");
  }
  if (capture && is_default(handle)) {
    invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "joining the legacy stream");
  }
  stream.capture = capture;
}

}  // namespace emulator
