// Where the program finds what is installed with it.
#pragma once

#include <filesystem>

namespace fp4check {

// lib/fp4check beside the running program's folder: the worker, the built-in kernels and the Python adapter.
[[nodiscard]] inline std::filesystem::path support_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "fp4check";
}

}  // namespace fp4check
