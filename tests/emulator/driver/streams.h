// Streams run their work at once, unless they are being captured.
#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "driver/devices.h"

namespace emulator {

using Work = std::function<void()>;

struct Capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  bool invalidated = false;
  std::vector<Work> work;
};

}  // namespace emulator

struct CUstream_st {
  CUcontext context;
  unsigned flags;
  std::shared_ptr<emulator::Capture> capture;
};

#pragma GCC visibility push(default)
namespace emulator {

// Runs `work` now, or records it. It must therefore own everything that it uses.
void enqueue(CUstream stream, Work work);

// For operations that cannot be captured: fails, and invalidates the capture, if there is one.
void forbid_capture(CUstream stream, const char* operation);

}  // namespace emulator
#pragma GCC visibility pop

namespace emulator {

// The default streams stand for the current context's legacy stream.
CUstream_st& resolve(CUstream stream);

const std::vector<CUstream>& created_streams();

// For calls such as cuMemAlloc, which only relaxed captures allow.
void forbid_strict_capture();

}  // namespace emulator
