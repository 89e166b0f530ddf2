// A PTX image names its module, and Python supplies the host build of the same source.
#include "driver/modules.h"

#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "driver/block.h"

struct CUmod_st {
  std::string name;
  std::string ptx;
  CUcontext context;
  void* library;
  std::map<std::string, CUfunc_st> functions;
};

namespace emulator {
namespace {

// Writes the shared object's path, or leaves it empty if the module cannot be built.
using ModuleBuilder = void (*)(const char* name, char* path, size_t size);
ModuleBuilder build_module;

// Adds up declarations such as ".shared .align 8 .b8 tile[1024];" in the entry at `start`.
int static_shared_bytes(const std::string& ptx, size_t start) {
  std::string body = ptx.substr(start, ptx.find("\n}", start) - start);
  int total = 0;
  for (size_t at = 0; (at = body.find("\t.shared ", at)) != body.npos; ++at) {
    int bits = 0, count = 1;
    sscanf(body.c_str() + at, " .shared .align %*d .%*c%d %*[^[;][%d]", &bits, &count);
    total += bits / 8 * count;
  }
  return total;
}

}  // namespace

// Registers are unknown here, so a real GPU may fit fewer.
int blocks_per_multiprocessor(CUfunction function, int threads, size_t dynamic_shared) {
  if (unsigned(threads) > function->kernel->max_threads) return 0;
  if (dynamic_shared > size_t(function->max_dynamic_shared)) return 0;
  int shared = function->static_shared + dynamic_shared + SHARED_RESERVED_PER_BLOCK;
  int warps = (threads + LANES - 1) / LANES;
  return std::min({BLOCKS_PER_SM, THREADS_PER_SM / LANES / warps, SHARED_PER_SM / shared});
}

EXPORTED void emulator_set_module_builder(ModuleBuilder builder) { build_module = builder; }

DRIVER_CALL(cuModuleLoadData, CUmodule* module, const void* image) {
  CUcontext context = current_context();
  auto ptx = static_cast<const char*>(image);
  char name[256], path[PATH_MAX] = "";
  if (sscanf(ptx, "// module %255s", name) != 1) {
    fail(CUDA_ERROR_INVALID_IMAGE, "the image does not start with its module's name");
  }
  the_lock.unlock();
  build_module(name, path, sizeof path);
  void* library = *path ? dlopen(path, RTLD_NOW) : nullptr;
  the_lock.lock();
  if (!library) fail(CUDA_ERROR_INVALID_PTX, "%s: %s", name, *path ? dlerror() : "cannot build");
  // Done at each load, since pytest installs its own handlers after conftest.py has run.
  catch_kernel_faults();
  *module = new CUmod_st{name, ptx, context, library};
}

DRIVER_CALL(cuModuleGetFunction, CUfunction* function, CUmodule module, const char* entry) {
  REQUIRE(module, CUDA_ERROR_INVALID_HANDLE);
  std::string name = entry;
  size_t start = module->ptx.find(".entry " + name + "(");
  auto kernel = static_cast<const Kernel*>(dlsym(module->library, ("gt_kernel_" + name).c_str()));
  if (start == std::string::npos || !kernel) {
    fail(CUDA_ERROR_NOT_FOUND, "the %s of %s has no kernel %s", kernel ? "PTX" : "source",
         module->name.c_str(), entry);
  }
  int static_shared = static_shared_bytes(module->ptx, start);
  CUfunc_st found = {module->name + ":" + name,
                     module->context,
                     kernel,
                     *static_cast<const Span*>(dlsym(module->library, "gt_static_shared")),
                     static_shared,
                     SHARED_BY_DEFAULT - static_shared};
  *function = &module->functions.emplace(name, found).first->second;
}

DRIVER_CALL(cuFuncSetAttribute, CUfunction function, CUfunction_attribute attribute, int value) {
  REQUIRE(function, CUDA_ERROR_INVALID_HANDLE);
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(0 <= value && value <= SHARED_BY_OPT_IN - function->static_shared,
          CUDA_ERROR_INVALID_VALUE);
  function->max_dynamic_shared = value;
}

DRIVER_CALL(cuFuncGetAttribute, int* value, CUfunction_attribute attribute, CUfunction function) {
  REQUIRE(function, CUDA_ERROR_INVALID_HANDLE);
  const std::map<CUfunction_attribute, int> values = {
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function->kernel->max_threads},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function->static_shared},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function->max_dynamic_shared},
      {CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, 0},
      {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 0},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, 32},
      {CU_FUNC_ATTRIBUTE_PTX_VERSION, 80},
      {CU_FUNC_ATTRIBUTE_BINARY_VERSION, 90},
  };
  REQUIRE(values.count(attribute), CUDA_ERROR_INVALID_VALUE);
  *value = values.at(attribute);
}

DRIVER_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks, CUfunction function,
            int threads, size_t dynamic_shared) {
  current_context();
  REQUIRE(function && threads > 0, CUDA_ERROR_INVALID_VALUE);
  *blocks = blocks_per_multiprocessor(function, threads, dynamic_shared);
}

}  // namespace emulator
