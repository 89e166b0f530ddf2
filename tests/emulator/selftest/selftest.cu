// Kernels, right and wrong, that test_emulator.py runs. Each writes one int for each thread.

struct Params {
  int* out;
  int* counter;
  int option;
};

GT_DEVICE int thread_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

GT_KERNEL(store_at_offset, Params, 256) { p.out[thread_id() + p.option] = thread_id(); }

GT_KERNEL(store_vector, Params, 256) { *reinterpret_cast<uint4*>(p.out + p.option) = {1, 2, 3, 4}; }

GT_KERNEL(divide, Params, 256) { p.out[thread_id()] = thread_id() / p.option; }

// Every thread reads what thread `option` wrote.
template <bool with_barrier>
GT_DEVICE void share(const Params& p) {
  __shared__ int value;
  if (threadIdx.x == p.option) value = 7;
  if (with_barrier) __syncthreads();
  p.out[thread_id()] = value;
}

GT_KERNEL(share_with_barrier, Params, 256) { share<true>(p); }

GT_KERNEL(share_without_barrier, Params, 256) { share<false>(p); }

GT_KERNEL(reverse_in_dynamic_shared, Params, 256, 2) {
  int* values = reinterpret_cast<int*>(dynamic_shared());
  values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  p.out[thread_id()] = values[blockDim.x - 1 - threadIdx.x];
}

GT_KERNEL(count_survivors, Params, 256) {
  if (threadIdx.x % 3) return;
  p.out[thread_id()] = __syncthreads_count(1) + __popc(__ballot_sync(~0u, 1));
}

GT_DEVICE int warp_collective(int option, int lane) {
  int all[32];
  switch (option) {
    case 0:
      return __shfl_sync(~0u, lane, 3, 8);
    case 1:
      return __shfl_up_sync(~0u, double(lane), 2, 16);
    case 2:
      return __shfl_down_sync(~0u, int64_t(lane), 2);
    case 3:
      return __shfl_xor_sync(lane < 16 ? 0xffff : 0xffff0000, lane, 5);
    case 4:
      return __match_any_sync(~0u, lane / 2) >> lane / 2 * 2;
    case 5:
      return __reduce_add_sync(~0u, lane) + __reduce_min_sync(~0u, -lane);
    default:
      emulator::warp_gather(&lane, sizeof lane, all);
      return all[31 - lane];
  }
}

GT_KERNEL(collective, Params, 256) {
  p.out[thread_id()] = warp_collective(p.option, threadIdx.x % 32);
}

GT_KERNEL(mismatched_barriers, Params, 256) { threadIdx.x % 2 ? __syncwarp() : __syncthreads(); }

// Passes each block's number on to the block before it, `option` times.
GT_KERNEL(pass_round_the_grid, Params, 256) {
  __shared__ int held;
  int goal = 0;
  auto grid_barrier = [&] {
    goal += gridDim.x;
    __syncthreads();
    if (threadIdx.x == 0) {
      atomicAdd(p.counter, 1);
      while (__ldcg(p.counter) < goal) __nanosleep(20);
    }
    __syncthreads();
  };
  if (threadIdx.x == 0) held = blockIdx.x;
  for (int step = 0; step < p.option; ++step) {
    grid_barrier();
    p.out[thread_id()] = held;
    grid_barrier();
    if (threadIdx.x == 0) held = p.out[(thread_id() + blockDim.x) % (gridDim.x * blockDim.x)];
  }
  grid_barrier();
  p.out[thread_id()] = held;
}
