// Checks a launch against the device's limits, and enqueues it.
#include <cstring>

#include "driver/allocations.h"
#include "driver/block.h"
#include "driver/modules.h"
#include "driver/streams.h"

namespace emulator {
namespace {

struct alignas(64) ParamsChunk {
  const void* words[8];
};

void check_limits(CUfunction function, const Launch& launch) {
  auto [grid, block] = std::pair(launch.grid, launch.block);
  auto within = [](uint64_t value, uint64_t limit) { return 1 <= value && value <= limit; };
  const char* name = function->name.c_str();
  if (!within(grid.x, MAX_GRID_X) || !within(grid.y, MAX_GRID_YZ) || !within(grid.z, MAX_GRID_YZ)) {
    fail(CUDA_ERROR_INVALID_VALUE, "%s: invalid grid (%u, %u, %u)", name, grid.x, grid.y, grid.z);
  }
  uint64_t threads = uint64_t(block.x) * block.y * block.z;
  unsigned bound = std::min<unsigned>(launch.kernel->max_threads, MAX_BLOCK_THREADS);
  if (!within(threads, bound) || block.z > MAX_BLOCK_DEPTH) {
    fail(CUDA_ERROR_INVALID_VALUE, "%s: invalid block (%u, %u, %u) for a launch bound of %u", name,
         block.x, block.y, block.z, bound);
  }
  if (launch.dynamic_shared > size_t(function->max_dynamic_shared)) {
    fail(CUDA_ERROR_INVALID_VALUE, "%s: %zu bytes of dynamic shared memory exceed its limit of %d",
         name, launch.dynamic_shared, function->max_dynamic_shared);
  }
  uint64_t resident =
      multiprocessors * blocks_per_multiprocessor(function, threads, launch.dynamic_shared);
  if (launch.cooperative && uint64_t(grid.x) * grid.y * grid.z > resident) {
    fail(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "%s: only %lu blocks fit at once", name,
         resident);
  }
}

void run(CUfunction function, Launch launch, const std::vector<ParamsChunk>& params) {
  count_launch(function->name);
  launch.params = params.data();
  launch.backwards = function->runs++ % 2;
  try {
    run_grid(launch);
    // Whatever looks like a pointer names an allocation that the kernel may have overrun.
    for (auto& chunk : params) {
      for (const void* word : chunk.words) check_red_zones(word);
    }
  } catch (Failure& failure) {
    failure.message = function->name + ": " + failure.message;
    throw;
  }
}

void submit(CUfunction function, uint3 grid, uint3 block, size_t dynamic_shared, bool cooperative,
            CUstream stream, void** arguments) {
  CUcontext context = current_context();
  REQUIRE(function && function->context == context, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(resolve(stream).context == context, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(arguments && arguments[0] && arguments[1], CUDA_ERROR_INVALID_VALUE);
  Launch launch = {function->kernel,        nullptr,    grid, block, dynamic_shared,
                   function->module_shared, cooperative};
  check_limits(function, launch);
  size_t size = function->kernel->params_size;
  std::vector<ParamsChunk> params((size + sizeof(ParamsChunk) - 1) / sizeof(ParamsChunk));
  memcpy(params.data(), arguments[0], size);
  enqueue(stream,
          [function, launch, params = std::move(params)] { run(function, launch, params); });
}

}  // namespace

DRIVER_CALL(cuLaunchKernel, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
            unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared,
            CUstream stream, void** arguments, void** extra) {
  REQUIRE(!extra, CUDA_ERROR_NOT_SUPPORTED);
  submit(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared,
         /*cooperative=*/false, stream, arguments);
}

DRIVER_CALL(cuLaunchCooperativeKernel, CUfunction function, unsigned grid_x, unsigned grid_y,
            unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
            unsigned dynamic_shared, CUstream stream, void** arguments) {
  submit(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_shared,
         /*cooperative=*/true, stream, arguments);
}

DRIVER_CALL(cuLaunchKernelEx, const CUlaunchConfig* config, CUfunction function, void** arguments,
            void** extra) {
  REQUIRE(!extra, CUDA_ERROR_NOT_SUPPORTED);
  bool cooperative = false;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const CUlaunchAttribute& attribute = config->attrs[i];
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) cooperative = attribute.value.cooperative;
  }
  submit(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
         {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes,
         cooperative, config->hStream, arguments);
}

}  // namespace emulator
