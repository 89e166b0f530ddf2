// Where a kernel reports bad data. It lies in mapped host memory, one for each host thread.
#pragma once

#include <stdint.h>

struct ErrorWord {
  uint32_t fault;  // zero, or the host's number for the exception and its message
  int64_t value;
  int64_t limit;
};

// What a kernel needs in order to report one kind of fault.
struct ErrorSink {
  ErrorWord* word;
  uint32_t fault;
};
