// A graph cannot wait for a status word, so this hands it to the thread's error word instead.
#include "common/errors.cuh"
#include "linalg/params.h"

GT_KERNEL(defer_status, DeferParams, 1) {
  for (const DeferredFault& fault : p.faults) {
    if (*p.status & fault.bit) report(fault.sink, 0);
  }
}
