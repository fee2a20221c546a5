// Builds and loads a kernel, and settles its contract and device.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/options.hpp"
#include "cli/terminal.hpp"
#include "harness/process/runner.hpp"

namespace fp4check::cli {

struct OpenKernel {
  std::unique_ptr<Runner> runner;
  Contract contract;
  std::string contract_origin;      // "full", "contest", "its own" or a path.
  std::vector<Omission> not_asked;  // What the contract allows and the kernel's protocol cannot express.
};

// The contract comes from --contract, else the kernel, else `fallback`, else the default for its kind of file.
[[nodiscard]] OpenKernel open_kernel(const std::string& name, const Options& options, StatusLine& status,
                                     const std::optional<Contract>& fallback = {}, bool prefer_fallback = false);

[[nodiscard]] std::string device_name(DeviceKind device);
// Empty where there is none.
[[nodiscard]] std::string driver_name(DeviceKind device);

}  // namespace fp4check::cli
