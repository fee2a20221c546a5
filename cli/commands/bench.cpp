// `bench`: times kernels.
#include "base/errors.hpp"
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"
#include "reports/writers/bench_report.hpp"

namespace fp4check::cli {
namespace {

using reports::KernelTimes;

struct BenchCommandOptions : KernelOptions {
  std::optional<Tiling> scales;
  std::int64_t runs = 21;
  ReportPaths paths;
};

KernelTimes time_kernel(const std::string& name, const BenchCommandOptions& options) {
  KernelTimes times{name};
  DeviceKind device = options.device.value_or(DeviceKind::kCuda);
  StatusLine status(name, options.verbose);
  try {
    const OpenKernel kernel = open_kernel(name, options, status);
    device = kernel.contract.device;
    times.contract = to_toml(kernel.contract);
    const BenchOptions bench{options.scales, static_cast<int>(options.runs), options.seed};
    for (Shape shape : options.shapes.empty() ? kRankedShapes : options.shapes) {
      if (options.shapes.empty()) shape.n = kernel.contract.n_multiple;
      status.show("timing " + to_string(shape));
      times.measurements.push_back(measure(*kernel.runner, kernel.contract, shape, bench));
    }
    times.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
  } catch (const CannotCheck& error) {
    times.why_not_run = error.what();
  }
  times.device = report_on_device(device);
  return times;
}

bool was_timed(const KernelTimes& times) {
  const auto has_time = [](const Measurement& one) { return one.kernel.has_value(); };
  return times.why_not_run.empty() && std::ranges::any_of(times.measurements, has_time);
}

ExitStatus run_bench(const BenchCommandOptions& options) {
  Preflight().reads(options).require_safe(options.paths, reports::ReportSubject::kSpeed);
  std::vector<KernelTimes> all;
  for (const std::string& name : options.kernels) {
    all.push_back(time_kernel(name, options));
    print_section(to_text(all.back()), options.paths);
  }
  write_json(to_json(all, options.seed, options.runs), options.paths);
  if (std::ranges::any_of(all, &KernelTimes::is_wrong)) return ExitStatus::kFinding;
  return std::ranges::all_of(all, was_timed) ? ExitStatus::kPassed : ExitStatus::kCouldNotCheck;
}

}  // namespace

Command bench_command(CLI::App& app) {
  const auto options = std::make_shared<BenchCommandOptions>();
  CLI::App& flags = *app.add_subcommand("bench", "Time kernels against one that only reads the same bytes");
  flags.add_option("KERNEL", options->kernels, kKernelHelp)->required();
  add_kernel_flags(flags, *options, Emulation::kRefused);
  add_seed(flags, *options);
  add_shapes(flags, *options, "May be repeated (default: the contest's three ranked shapes)");
  add_choice(flags, "--scales", "The layout of both scale tensors (default: the contract's first)",
             Contract().scale_layouts, options->scales);
  add_count(flags, "--runs", fmt::format("Timed calls for each shape (default: {})", options->runs), 10000,
            options->runs);
  add_json(flags, options->paths);
  flags.footer("Example: fp4check bench exact my_kernel.cu --shape 4096x14336x1");
  return {&flags, [options] { return run_bench(*options); }};
}

}  // namespace fp4check::cli
