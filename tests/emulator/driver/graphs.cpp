// Stream capture and graphs. A graph is the list of the closures that were enqueued.
#include <utility>

#include "driver/streams.h"

struct CUgraph_st {
  std::vector<emulator::Work> work;
};

struct CUgraphExec_st {
  std::vector<emulator::Work> work;
};

namespace emulator {
namespace {

bool restricts_this_thread(const Capture& capture) {
  if (capture.thread == std::this_thread::get_id()) {
    return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  }
  return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

}  // namespace

void forbid_strict_capture() {
  for (CUstream stream : created_streams()) {
    if (stream->capture && restricts_this_thread(*stream->capture)) {
      forbid_capture(stream, "outside relaxed mode, this call");
    }
  }
}

DRIVER_CALL(cuStreamBeginCapture, CUstream stream, CUstreamCaptureMode mode) {
  bool is_created_stream = &resolve(stream) == stream;
  REQUIRE(is_created_stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  stream->capture.reset(new Capture{stream, mode, std::this_thread::get_id()});
}

DRIVER_CALL(cuStreamEndCapture, CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  auto capture = resolve(stream).capture;
  REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
  REQUIRE(capture->origin == stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
              capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  for (CUstream member : created_streams()) {
    if (member->capture == capture) member->capture.reset();
  }
  REQUIRE(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  *graph = new CUgraph_st{std::move(capture->work)};
}

// cuda.h maps cuGraphInstantiate to this.
DRIVER_CALL(cuGraphInstantiateWithFlags, CUgraphExec* executable, CUgraph graph,
            unsigned long long) {
  current_context();
  REQUIRE(graph, CUDA_ERROR_INVALID_VALUE);
  *executable = new CUgraphExec_st{graph->work};
}

DRIVER_CALL(cuGraphLaunch, CUgraphExec executable, CUstream stream) {
  REQUIRE(executable, CUDA_ERROR_INVALID_VALUE);
  forbid_capture(stream, "launching a graph");
  for (const Work& work : executable->work) work();
}

DRIVER_CALL(cuGraphDestroy, CUgraph graph) {
  REQUIRE(graph, CUDA_ERROR_INVALID_VALUE);
  delete graph;
}

DRIVER_CALL(cuGraphExecDestroy, CUgraphExec executable) {
  REQUIRE(executable, CUDA_ERROR_INVALID_VALUE);
  delete executable;
}

}  // namespace emulator
