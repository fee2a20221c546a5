// `study`.
#include <deque>
#include <future>
#include <semaphore>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "cli/open_kernel.hpp"
#include "cli/output.hpp"
#include "cli/preflight.hpp"
#include "cli/real_data.hpp"
#include "reports/html/study_page.hpp"
#include "reports/study_report.hpp"
#include "studies/measure.hpp"

namespace fp4check::cli {
namespace {

struct Opened {
  std::optional<OpenKernel> kernel;
  std::string why_not;
};

// Side by side, since each may compile, or import PyTorch.
std::vector<Opened> open_all(const Options& options, StatusLine& status) {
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
  std::vector<Opened> opened;
  opened.reserve(pending.size());
  for (std::future<Opened>& one : pending) opened.push_back(one.get());
  return opened;
}

Study make_study(const Options& options) {
  const RealData data(options);
  std::vector<Setting> settings = data.layers();  // First, so that a NaN among the weights is met soon.
  std::ranges::move(synthetic_settings(options.seed), std::back_inserter(settings));
  StatusLine status("study", options.verbose);
  const std::vector<Opened> opened = open_all(options, status);
  std::vector<Subject> subjects;
  for (const Opened& one : opened) {
    if (one.kernel) subjects.push_back(subject_of(*one.kernel->runner, one.kernel->contract));
  }
  const std::size_t kernel_count = subjects.size();
  std::ranges::move(models(), std::back_inserter(subjects));

  Study study{FP4CHECK_VERSION, options.seed, options.weights.value_or("")};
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
    kernel.device_name = device_name(kernel.device);
    kernel.driver = driver_name(kernel.device);
  }
  study.unread = data.unread();
  study.conclusion = conclude(study);
  return study;
}

}  // namespace

ExitStatus run_study(const Options& options) {
  require_sound_options(options, ReportSubject::kAccuracy);
  const Study study = make_study(options);
  print_section(to_text(study), options, true);
  write_json(to_json(study), options);
  if (options.csv_path) write_file_atomically(*options.csv_path, to_csv(study));
  if (options.html_path) write_file_atomically(*options.html_path, to_html(study));
  if (!study.unread.empty() && !options.allow_partial) return ExitStatus::kCouldNotCheck;
  const auto was_measured = [](const KernelStudy& kernel) { return kernel.typical.outputs > 0; };
  return std::ranges::all_of(study.kernels, was_measured) ? ExitStatus::kPassed : ExitStatus::kCouldNotCheck;
}

}  // namespace fp4check::cli
