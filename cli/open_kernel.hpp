// Builds and loads a kernel, and settles its contract and device.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/terminal.hpp"
#include "harness/process/runner.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {

// Which kernels to run, how to build them, where, and on which cases.
struct KernelOptions {
  std::vector<std::string> kernels;
  std::optional<std::string> contract;
  std::optional<DeviceKind> device;
  std::optional<double> timeout;
  CompileOptions compile;
  std::optional<Sanitizer> sanitizer;
  bool verbose = false, skips_large = false;
  std::uint64_t seed = kDefaultSeed;
  std::vector<Shape> shapes;
  std::vector<Formats> operands;         // If any, the contract's other pairs are left out.
  std::vector<std::string> shape_lists;  // The files that some of them came from.

  // These come from a command, not from a flag.
  bool traced = false, is_replay = false;
  bool may_emulate = false;
  bool spreads = false;  // Shapes may be too large to hold.
  std::string gpu;
};

struct OpenKernel {
  std::unique_ptr<Runner> runner;
  Contract contract;
  std::string contract_origin;      // A built-in name, "its own" or a path.
  std::vector<Omission> not_asked;  // What the contract allows and the kernel's protocol cannot express.
};

// Whether a CUDA kernel is emulated for lack of a GPU.
[[nodiscard]] bool falls_back_on_emulation(const KernelOptions& options);

// The contract comes from --contract, else the kernel, else `fallback`, else the default for its kind of file.
[[nodiscard]] OpenKernel open_kernel(const std::string& name, const KernelOptions& options, StatusLine& status,
                                     const std::optional<Contract>& fallback = {}, bool prefer_fallback = false);

// This machine's device of that kind.
[[nodiscard]] reports::DeviceReport report_on_device(DeviceKind kind);
[[nodiscard]] reports::DeviceReport report_on_emulator(const std::string& architecture, const std::string& target = "");
[[nodiscard]] reports::DeviceReport report_on_device(const OpenKernel& kernel);

}  // namespace fp4check::cli
