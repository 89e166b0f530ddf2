#include "driver/guarded_buffer.h"

#include <sys/mman.h>

#include <cstring>

#include "driver/calls.h"

namespace emulator {
namespace {

constexpr size_t PAGE = 4096;
constexpr size_t FRONT_RED_ZONE = 64;

// Larger buffers are poisoned only at their ends, so that their pages stay unbacked.
constexpr size_t MAX_FULLY_POISONED = 64 << 20;
constexpr size_t POISONED_END = 1 << 20;

// Each guard page splits a mapping, and Linux allows a process 65,530 of them.
constexpr size_t MAX_GUARDED = 16384;

// Released mappings are kept by size, since system calls and page faults dominate small tests.
constexpr size_t MAX_SPARE_BYTES = 128 << 20;
auto& spare_mappings = immortal<std::multimap<size_t, char*>>();
size_t spare_bytes = 0;
size_t mapping_count = 0;

size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

char* take_mapping(size_t usable) {
  auto spare = spare_mappings.lower_bound(usable);
  if (spare != spare_mappings.end() && spare->first == usable) {
    spare_bytes -= usable;
    return spare_mappings.extract(spare).mapped();
  }
  void* address = mmap(nullptr, usable + PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot map %zu bytes", usable);
  char* mapping = static_cast<char*>(address);
  if (++mapping_count <= MAX_GUARDED) mprotect(mapping + usable, PAGE, PROT_NONE);
  return mapping;
}

void unmap(char* mapping, size_t usable) {
  munmap(mapping, usable + PAGE);
  --mapping_count;
}

void release_mapping(char* mapping, size_t usable) {
  spare_mappings.emplace(usable, mapping);
  spare_bytes += usable;
  while (spare_bytes > MAX_SPARE_BYTES) {
    auto largest = spare_mappings.extract(std::prev(spare_mappings.end()));
    spare_bytes -= largest.key();
    unmap(largest.mapped(), largest.key());
  }
}

}  // namespace

GuardedBuffer::GuardedBuffer(size_t size, size_t alignment)
    : size_(size),
      usable_(round_up(FRONT_RED_ZONE + round_up(size, alignment), PAGE)),
      mapping_(take_mapping(usable_)),
      data_(mapping_ + usable_ - round_up(size, alignment)) {
  static unsigned serial = 0;
  tag_ = 0xf0 + serial++ % 15;
  poison();
  paint_red_zones();
}

GuardedBuffer::~GuardedBuffer() {
  if (size_ > MAX_FULLY_POISONED) {
    unmap(mapping_, usable_);
  } else {
    poison();
    release_mapping(mapping_, usable_);
  }
}

void GuardedBuffer::poison() {
  if (size_ <= MAX_FULLY_POISONED) {
    memset(data_, POISON, size_);
  } else {
    memset(data_, POISON, POISONED_END);
    memset(data_ + size_ - POISONED_END, POISON, POISONED_END);
  }
}

// Reads as NaN, yet differs between buffers, so that copying one red zone to another shows.
char GuardedBuffer::red_byte(const char* address) const {
  return reinterpret_cast<uintptr_t>(address) % 2 ? POISON : tag_;
}

void GuardedBuffer::paint_red_zones() {
  for (char* byte = data_ - FRONT_RED_ZONE; byte < data_; ++byte) *byte = red_byte(byte);
  for (char* byte = data_ + size_; byte < mapping_ + usable_; ++byte) *byte = red_byte(byte);
}

void GuardedBuffer::check(const char* what) {
  auto check_zone = [&](const char* begin, const char* end) {
    for (const char* byte = begin; byte < end; ++byte) {
      if (*byte == red_byte(byte)) continue;
      paint_red_zones();
      fail(CUDA_ERROR_ILLEGAL_ADDRESS, "overrun: byte %td of %zu bytes of %s was written",
           byte - data_, size_, what);
    }
  };
  check_zone(data_ - FRONT_RED_ZONE, data_);
  check_zone(data_ + size_, mapping_ + usable_);
}

}  // namespace emulator
