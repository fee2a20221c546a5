// `infer`: widens a contract for as long as the kernel keeps it.
#include "properties/infer.hpp"
#include "base/text.hpp"
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"

namespace fp4check::cli {
namespace {

ExitStatus run_infer(const KernelOptions& options) {
  Preflight().reads(options);
  const std::string& name = options.kernels.front();
  StatusLine status(name, options.verbose);
  const OpenKernel kernel = open_kernel(name, options, status);
  const std::optional<Contract> contract =
      infer_contract(*kernel.runner, kernel.contract, options.seed, !options.skips_large,
                     [&status](std::string_view key) { status.show(fmt::format("trying {}", key)); });
  status.clear();
  if (!contract) {
    fmt::print(stderr,
               "fp4check: {} keeps no contract, not even one small dense shape with scales up to 1. See why with "
               "fp4check check {}\n",
               printable(name), printable(shell_quoted(name)));
    return ExitStatus::kFinding;
  }
  fmt::print("# Seen to hold on {} by fp4check {}, seed {}.\n{}", report_on_device(kernel).name, FP4CHECK_VERSION,
             options.seed, to_toml(*contract));
  return ExitStatus::kPassed;
}

}  // namespace

Command infer_command(CLI::App& app) {
  const auto options = std::make_shared<KernelOptions>();
  CLI::App& flags = *app.add_subcommand("infer", "Print the widest contract that a kernel was seen to keep");
  flags.add_option("KERNEL", options->kernels, kKernelHelp)->required()->expected(1);
  add_kernel_flags(flags, *options, Emulation::kOffered);
  add_seed(flags, *options);
  add_skip_large(flags, *options);
  flags.footer("Example: fp4check infer my_kernel.cu > my_kernel.toml");
  return {&flags, [options] { return run_infer(*options); }};
}

}  // namespace fp4check::cli
