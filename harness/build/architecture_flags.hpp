// Reads which GPUs a command line of nvcc asks for, and chooses the one whose source code is checked.
#pragma once

#include <string>
#include <vector>

namespace fp4check {

struct GpuTarget {
  int number = 0;      // 100 for sm_100a.
  std::string suffix;  // "a", "f" or none.

  [[nodiscard]] std::string name() const { return std::to_string(number) + suffix; }
};

struct CodeRequest {
  GpuTarget front_end;  // Sets __CUDA_ARCH__.
  GpuTarget code;
  bool is_ptx = false;  // The driver compiles PTX for later chips too.
};

struct ArchitectureFlags {
  std::vector<CodeRequest> requests;     // None for native, all and all-major: each includes the device.
  std::vector<std::string> other_words;  // The command line without its architecture flags.
};

// Throws CannotCheck for a value that names no architecture.
[[nodiscard]] ArchitectureFlags parse_architecture_flags(const std::vector<std::string>& words);

// The newest request that runs on the device as it is; else the nearest newer one; else the device itself.
[[nodiscard]] GpuTarget choose_front_end(const std::vector<CodeRequest>& requests, int gpu_architecture);

}  // namespace fp4check
