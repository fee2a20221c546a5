#include "harness/worker/library_hooks.hpp"

#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <new>
#include <string>

#include "harness/process/protocol.hpp"
#include "harness/worker/code_trace.hpp"

namespace fp4check::worker {
namespace {

const char* library_path = nullptr;
bool (*mend_error)(const std::string&) = nullptr;
decltype(&fp4check_gemv) gemv = nullptr;

int load() {
  void* library = nullptr;
  while ((library = dlopen(library_path, RTLD_NOW | RTLD_LOCAL)) == nullptr) {
    const std::string error = dlerror();
    if (mend_error != nullptr && mend_error(error)) continue;
    fp4check_worker_explain(error.c_str());
    return kCannotRun;
  }
  gemv = reinterpret_cast<decltype(gemv)>(dlsym(library, "fp4check_gemv"));
  if (gemv == nullptr) {
    fp4check_worker_explain("it does not export fp4check_gemv; include <fp4check/kernel.h> and define that function");
    return kBadKernel;
  }
  const auto contract = reinterpret_cast<decltype(&fp4check_contract)>(dlsym(library, "fp4check_contract"));
  if (const char* text = contract == nullptr ? nullptr : contract()) {
    fp4check_worker_note(static_cast<int>(protocol::Note::kContract), text);
  }
  return kLoaded;
}

int call(const fp4check_gemv_args* args, const Extras* /*extras*/) {
  begin_code_trace(reinterpret_cast<const void*>(gemv));
  try {
    return gemv(args);
  } catch (const std::exception& error) {
    fp4check_worker_explain((std::string("it threw an exception: ") + error.what()).c_str());
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) errno = ENOMEM;  // It may come from another thread.
    return FP4CHECK_ERROR;
  }
}

}  // namespace

Hooks library_hooks(const char* path, bool (*mend)(const std::string& error)) {
  library_path = path;
  mend_error = mend;
  mallopt(M_PERTURB, 0x80);  // New heap memory then holds 0x7F, not the zeros that hide a missing initialisation.
  return {fork, load, call};
}

}  // namespace fp4check::worker
