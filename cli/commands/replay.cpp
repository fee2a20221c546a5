// `replay`: runs a saved case again.
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"

namespace fp4check::cli {
namespace {

struct ReplayOptions : VerdictOptions {
  std::string case_path;
};

// Whoever made a case chose the path in it, so that path alone is no reason to run a file.
std::string kernel_of_case(const SavedCase& saved, const std::string& path) {
  const std::vector<std::string> kernels = kernels_at(reports::location_of(saved, path));
  if (kernels.size() == 1) return kernels.front();
  fail("{} was saved from {}, which {}; name the kernel: fp4check replay CASE KERNEL", path, saved.kernel,
       kernels.empty() ? "is neither built in nor found in the working folder"
                       : fmt::format("could be {} here", fmt::join(kernels, " or ")));
}

ExitStatus run_replay(const ReplayOptions& given) {
  const SavedCase saved = load_case(given.case_path);
  ReplayOptions options = given;
  options.is_replay = options.spreads = true;
  if (options.kernels.empty()) options.kernels = {kernel_of_case(saved, given.case_path)};
  Preflight().reads(options).reads(options.case_path, "the case").require_safe(options);
  const std::string name = options.kernels.front();
  const bool is_its_kernel =
      given.kernels.empty() || is_same_kernel(reports::location_of(saved, given.case_path), name);
  const bool can_be_emulated = is_its_kernel || name.ends_with(".cu");
  if (saved.emulated && can_be_emulated && !options.device && !options.sanitizer) {
    options.device = DeviceKind::kCuda;
    options.compile.emulated = true;
  }
  if (options.compile.emulated && !options.compile.architecture) options.compile.architecture = saved.emulated;
  if (!options.sanitizer && !options.compile.emulated) options.sanitizer = saved.sanitizer;
  // Another kernel is judged by the contract that it declares, and by the case's only if it declares none.
  const auto open = [&](StatusLine& status) {
    return open_kernel(name, options, status, saved.contract, is_its_kernel);
  };
  const auto run = [&saved](Judge& judge, const OpenKernel&, StatusLine&, Examination& examination) {
    examination.result = replay(judge, saved.calls);
  };
  Examination examination = examine(name, options, open, run);
  examination.saved.resize(examination.result.findings.size(), {options.case_path, ""});
  const reports::KernelReport report = examination.report();
  print_report(report, options);
  return finish({report}, options);
}

}  // namespace

Command replay_command(CLI::App& app) {
  const auto options = std::make_shared<ReplayOptions>();
  CLI::App& flags = *app.add_subcommand("replay", "Run a saved case again");
  flags.add_option("CASE", options->case_path, "A file that check or fuzz saved")->required();
  flags.add_option("KERNEL", options->kernels, "Default: the kernel that it was saved from")->expected(0, 1);
  add_kernel_flags(flags, *options, Emulation::kOffered);
  add_report_flags(flags, *options);
  flags.footer("Example: fp4check replay fp4check-cases/my_kernel-padding-3f2a9c1e.safetensors my_kernel.cu");
  return {&flags, [options] { return run_replay(*options); }};
}

}  // namespace fp4check::cli
