// The hooks for a shared library that exports kernel.h.
#pragma once

#include <string>

#include "harness/worker/worker.hpp"

namespace fp4check::worker {

// `reword`, if any, may put the loader's error in better words.
[[nodiscard]] Hooks library_hooks(const char* path, std::string (*reword)(const std::string& error) = nullptr);

}  // namespace fp4check::worker
