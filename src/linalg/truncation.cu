// Applies the truncation rule where the singular values are, so that one integer travels back.
#include "linalg/truncation_rule.h"
#include "linalg/warp.cuh"

struct WarpOfWorkers {
  static constexpr int size = WARP_SIZE;
  int rank;
  GT_DEVICE int largest(int value) const { return warp_max(value); }
};

GT_KERNEL(truncate_float32, TruncationParams, WARP_SIZE) {
  apply_truncation<float>(p, WarpOfWorkers{lane_index()});
}

GT_KERNEL(truncate_float64, TruncationParams, WARP_SIZE) {
  apply_truncation<double>(p, WarpOfWorkers{lane_index()});
}
