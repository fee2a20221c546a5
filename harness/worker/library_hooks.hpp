// The hooks for a shared library that exports kernel.h.
#pragma once

#include <string>

#include "harness/worker/worker.hpp"

namespace fp4check::worker {

// `mend`, if any, gets the loader's error, and returns true if loading is worth another try.
[[nodiscard]] Hooks library_hooks(const char* path, bool (*mend)(const std::string& error) = nullptr);

}  // namespace fp4check::worker
