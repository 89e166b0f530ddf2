// Reporting bad data from a kernel, which then carries on within bounds.
#pragma once

#include "common/error_word.h"
#include "common/kernel.cuh"

// The first report wins. The plain read spares the bus an atomic for each later one.
GT_DEVICE void report(const ErrorSink& sink, int64_t value, int64_t limit = 0) {
  if (*static_cast<volatile uint32_t*>(&sink.word->fault)) return;
  if (atomicCAS(&sink.word->fault, 0u, sink.fault)) return;
  sink.word->value = value;
  sink.word->limit = limit;
}
