// From what a user calls a kernel to the command that starts its worker.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/contract/convention.hpp"

namespace fp4check {

struct BuiltIn {
  std::string name;
  DeviceKind device = DeviceKind::kCpu;
  std::string summary;
};

[[nodiscard]] std::vector<BuiltIn> built_in_kernels();

struct CompileOptions {
  std::vector<std::string> include_dirs;
  std::vector<std::string> flags;
  bool with_coverage = false;  // A source's host code reports to the trace, where its compiler can do that.
  bool emulated = false;
  std::optional<std::string> architecture;  // Of the emulated GPU. By default the newest that the flags name.
};

struct KernelSource {
  std::string name;  // As the user gave it.
  Convention convention = kNativeConvention;
  std::vector<std::string> command;
  std::vector<std::string> lowered;     // The instructions that its build rewrote for this GPU.
  std::optional<std::string> emulated;  // The architecture, such as sm_90.
};

[[nodiscard]] bool is_source_file(const std::string& name);
[[nodiscard]] bool may_hold_ptx(const std::string& name);

// Throws an InputError unless `name` is a built-in kernel or a readable file of a known kind. Builds nothing.
void require_kernel_exists(const std::string& name);

// Compiles a source file if the cache lacks it; CannotCheck gives the compiler's first error.
[[nodiscard]] KernelSource prepare_kernel(const std::string& name, const CompileOptions& options);

}  // namespace fp4check
