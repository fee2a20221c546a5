// The worker for a shared library that exports kernel.h. Usage: worker LIBRARY
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <exception>
#include <string>

#include "harness/protocol.hpp"
#include "harness/worker/code_trace.hpp"
#include "harness/worker/worker.hpp"

namespace {

using fp4check::worker::Extras;

const char* library_path = nullptr;
decltype(&fp4check_gemv) gemv = nullptr;

int load() {
  void* library = dlopen(library_path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fp4check_worker_explain(dlerror());
    return fp4check::worker::kCannotRun;
  }
  gemv = reinterpret_cast<decltype(gemv)>(dlsym(library, "fp4check_gemv"));
  if (gemv == nullptr) {
    fp4check_worker_explain("it does not export fp4check_gemv; include <fp4check/kernel.h> and define that function");
    return fp4check::worker::kBadKernel;
  }
  const auto contract = reinterpret_cast<decltype(&fp4check_contract)>(dlsym(library, "fp4check_contract"));
  if (const char* text = contract == nullptr ? nullptr : contract()) {
    fp4check_worker_note(static_cast<int>(fp4check::protocol::Note::kContract), text);
  }
  return fp4check::worker::kLoaded;
}

int call(const fp4check_gemv_args* args, const Extras* /*extras*/) {
  fp4check::worker::begin_code_trace(reinterpret_cast<const void*>(gemv));
  try {
    return gemv(args);
  } catch (const std::exception& error) {
    fp4check_worker_explain((std::string("it threw an exception: ") + error.what()).c_str());
    return FP4CHECK_ERROR;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  library_path = argv[1];
  mallopt(M_PERTURB, 0x80);  // New heap memory then holds 0x7F, not the zeros that hide a missing initialisation.
  const fp4check::worker::Hooks hooks{fork, load, call};
  fp4check_worker_main(&hooks);
}
