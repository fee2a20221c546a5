// `study`: measures where kernels lose digits.
#include <deque>
#include <future>
#include <semaphore>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "cli/preflight.hpp"
#include "cli/shared_flags.hpp"
#include "reports/html/study_page.hpp"
#include "reports/writers/study_report.hpp"
#include "studies/measure.hpp"

namespace fp4check::cli {
namespace {

struct StudyOptions : KernelOptions {
  RealDataOptions data;
  bool allow_partial = false;
  ReportPaths paths;
};

struct Opened {
  std::optional<OpenKernel> kernel;
  std::string why_not;
};

// Side by side, since each may compile, or import PyTorch.
std::vector<Opened> open_all(const StudyOptions& options, StatusLine& status) {
  std::counting_semaphore<> cores(usable_cores());
  const auto open = [&](const std::string& name) -> Opened {
    cores.acquire();
    const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> turn(
        &cores, [](auto* taken) { taken->release(); });
    try {
      return {open_kernel(name, options, status)};
    } catch (const CannotCheck& error) {
      return {std::nullopt, error.what()};
    }
  };
  std::deque<std::future<Opened>> pending;
  for (const std::string& name : options.kernels) pending.push_back(std::async(std::launch::async, open, name));
  std::vector<Opened> opened(pending.size());
  std::ranges::transform(pending, opened.begin(), [](std::future<Opened>& one) { return one.get(); });
  return opened;
}

Study make_study(const StudyOptions& options) {
  const RealData data = open_real_data(options.data, options.seed);
  std::vector<Setting> settings = data.layers;  // First, so that a NaN among the weights is met soon.
  std::ranges::move(synthetic_settings(options.seed), std::back_inserter(settings));
  StatusLine status("study", options.verbose);
  const std::vector<Opened> opened = open_all(options, status);
  std::vector<Subject> subjects;
  for (const Opened& one : opened) {
    if (one.kernel) subjects.push_back(subject_of(*one.kernel->runner, one.kernel->contract));
  }
  const std::size_t kernel_count = subjects.size();
  std::ranges::move(models(), std::back_inserter(subjects));

  Study study{FP4CHECK_VERSION, options.seed, options.data.weights.value_or("")};
  study.kernels =
      measure_accuracy(subjects, settings, options.seed, [&status](const std::string& doing) { status.show(doing); });
  for (KernelStudy& model : std::span(study.kernels).subspan(kernel_count)) model.is_model = true;
  for (std::size_t i = 0; i < opened.size(); ++i) {
    if (opened[i].kernel) continue;
    study.kernels.insert(study.kernels.begin() + static_cast<std::ptrdiff_t>(i),
                         {.name = options.kernels[i],
                          .device = options.device.value_or(DeviceKind::kCuda),
                          .why_not_run = opened[i].why_not});
  }
  for (KernelStudy& kernel : study.kernels) {
    const reports::DeviceReport device = report_on_device(kernel.device);
    kernel.device_name = device.name;
    kernel.driver = device.driver;
  }
  study.unread = data.unread;
  study.conclusion = conclude(study);
  return study;
}

ExitStatus run_study(const StudyOptions& options) {
  Preflight().reads(options).reads(options.data).require_safe(options.paths, reports::ReportSubject::kAccuracy);
  const Study study = make_study(options);
  print_section(reports::to_text(study), options.paths);
  write_json(reports::to_json(study), options.paths);
  if (options.paths.csv) write_file_atomically(*options.paths.csv, reports::to_csv(study));
  if (options.paths.html) write_file_atomically(*options.paths.html, reports::to_html(study));
  if (!study.unread.empty() && !options.allow_partial) return ExitStatus::kCouldNotCheck;
  const auto was_measured = [](const KernelStudy& kernel) { return kernel.typical.outputs > 0; };
  return std::ranges::all_of(study.kernels, was_measured) ? ExitStatus::kPassed : ExitStatus::kCouldNotCheck;
}

}  // namespace

Command study_command(CLI::App& app) {
  const auto options = std::make_shared<StudyOptions>();
  CLI::App& flags =
      *app.add_subcommand("study", "Show where kernels lose digits, beside models of the usual ways to add");
  flags.add_option("KERNEL", options->kernels, std::string(kKernelHelp) + " (default: the models alone)");
  add_kernel_flags(flags, *options, Emulation::kRefused);
  add_seed(flags, *options);
  add_weight_flags(flags, options->data);
  add_allow_partial(flags, options->allow_partial);
  add_json(flags, options->paths);
  add_path(flags, "--csv", "FILE", "Also write every figure as CSV", options->paths.csv);
  add_path(flags, "--html", "FILE", "Also write a page with plots", options->paths.html);
  flags.footer("Example: fp4check study exact my_kernel.cu --weights model.safetensors --html study.html");
  return {&flags, [options] { return run_study(*options); }};
}

}  // namespace fp4check::cli
