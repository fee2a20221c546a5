#include "harness/worker/cupti.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "base/errors.hpp"

namespace fp4check::worker {
namespace {

// By its bare name first, which finds PyTorch's copy if that is in the process.
void* open_cupti() {
  const std::string name = fmt::format("libcupti.so.{}", CUDA_VERSION / 1000);
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  const char* home = std::getenv("CUDA_HOME");
  for (const char* toolkit : {home == nullptr ? FP4CHECK_TOOLKIT_DIR : home, FP4CHECK_TOOLKIT_DIR, "/usr/local/cuda"}) {
    for (const char* folder : {"lib64", "extras/CUPTI/lib64", "lib"}) {
      if (void* library = dlopen(fmt::format("{}/{}/{}", toolkit, folder, name).c_str(), RTLD_NOW)) return library;
    }
  }
  throw CannotCheck(fmt::format("{} of the CUDA Toolkit was not found; set CUDA_HOME or LD_LIBRARY_PATH", name));
}

}  // namespace

void* cupti_function(const char* name) {
  static void* const library = open_cupti();
  void* function = dlsym(library, name);
  if (function == nullptr) throw CannotCheck(fmt::format("CUPTI lacks {}", name));
  return function;
}

void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* text = "unknown error";
  FP4CHECK_CUPTI(cuptiGetResultString)(result, &text);
  throw CannotCheck(fmt::format("CUPTI cannot watch the GPU's work: {}", text));
}

}  // namespace fp4check::worker
