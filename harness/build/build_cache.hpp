// Runs a build, unless the same one ran before and every path that it looked at still holds what it held then.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/build/kernel_build.hpp"

namespace fp4check {

struct BuildJob {
  std::vector<std::string> words;     // The command.
  std::filesystem::path product;      // What it makes, in a temporary cache entry.
  std::vector<std::string> identity;  // All that the command and that entry hold, but for the entry's own path.
  std::filesystem::path stand_in;     // nvcc-lowering, which also watches builds.
  int gpu_architecture = 0;
};

// The result stays as it is until this process ends. Runs of one job take turns, so only the first of them builds.
// Throws CannotCheck with the compiler's first error, after `failure`.
[[nodiscard]] BuiltKernel reuse_or_build(const BuildJob& job, const std::string& failure);

}  // namespace fp4check
