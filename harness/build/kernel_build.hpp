// Turns a user's .cu or .cpp file into a shared library, or finds that the cache has it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fp4check {

struct BuildOptions {
  std::filesystem::path support_dir;      // lib/fp4check, which holds the nvcc stand-in and include/fp4check/kernel.h.
  std::vector<std::string> include_dirs;  // -I
  std::vector<std::string> flags;         // Passed to the compiler word for word.
  int gpu_architecture = 0;               // Of the device that will run it, such as 90; 0 when there is none.
  std::string emulated_chip;  // If not empty, such as 100a, the library holds its PTX alone, and no CUDA runtime.
};

struct BuiltKernel {
  std::filesystem::path library;
  std::vector<std::string> lowered;  // The instructions that were rewritten for the device, sorted.
};

// Throws CannotCheck with the compiler's first error, or with the instruction that cannot be lowered.
[[nodiscard]] BuiltKernel build_kernel(const std::filesystem::path& source, const BuildOptions& options);

}  // namespace fp4check
