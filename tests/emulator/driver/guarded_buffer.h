// Poisoned memory that notices overruns: [red zone][data][red zone to the alignment][guard page].
#pragma once

#include <cstddef>

namespace emulator {

// As a float of any width, a run of these is a NaN.
constexpr unsigned char POISON = 0xff;

class GuardedBuffer {
 public:
  GuardedBuffer(size_t size, size_t alignment);
  GuardedBuffer(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  char* data() const { return data_; }
  size_t size() const { return size_; }
  void poison();

  // Fails if a red zone was written to, and repairs it so that one overrun fails once.
  void check(const char* what);

 private:
  char red_byte(const char* address) const;
  void paint_red_zones();

  size_t size_;
  size_t usable_;
  char* mapping_;
  char* data_;
  unsigned char tag_;
};

}  // namespace emulator
