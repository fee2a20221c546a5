#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/open_kernel.hpp"
#include "cli/preflight.hpp"
#include "properties/infer.hpp"

namespace fp4check::cli {

ExitStatus run_infer(const Options& options) {
  require_sound_options(options);
  const std::string& name = options.kernels.front();
  StatusLine status(name, options.verbose);
  const OpenKernel kernel = open_kernel(name, options, status);
  const std::optional<Contract> contract =
      infer_contract(*kernel.runner, kernel.contract, options.seed,
                     [&status](std::string_view key) { status.show(fmt::format("trying {}", key)); });
  status.clear();
  if (!contract) {
    fmt::print(stderr,
               "fp4check: {} keeps no contract, not even one small dense shape with scales up to 1. See why with "
               "fp4check check {}\n",
               printable(name), printable(shell_quoted(name)));
    return ExitStatus::kFinding;
  }
  fmt::print("# Seen to hold on {} by fp4check {}, seed {}.\n{}", device_name(contract->device), FP4CHECK_VERSION,
             options.seed, to_toml(*contract));
  return ExitStatus::kPassed;
}

}  // namespace fp4check::cli
