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
#include "studies/pairs.hpp"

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

// The models stand beside the first kernel, in its pair.
std::vector<Formats> pairs_of_models(const StudyOptions& options, std::span<const Subject> kernels,
                                     std::span<const Setting> layers) {
  for (const Subject& kernel : kernels) {
    if (takes_some_layer(kernel.contract.formats(), layers)) return kernel.contract.operands;
  }
  return options.operands.empty() ? pairs_to_study(all_pairs(), layers) : options.operands;
}

// The layers that none of a kernel's pairs was measured on.
void note_gaps(std::span<const KernelStudy> pairs, std::span<const Setting> layers,
               std::vector<UnreadTensor>& not_tried) {
  for (std::size_t n = 0; n < layers.size(); ++n) {
    if (std::ranges::any_of(pairs, [n](const KernelStudy& pair) { return pair.points[n].errors.has_value(); }))
      continue;
    const auto tried =
        std::ranges::find_if(pairs, [&](const KernelStudy& pair) { return layers[n].comes_in(pair.operands); });
    const KernelStudy& kernel = tried != pairs.end() ? *tried : pairs.front();
    not_tried.push_back({layers[n].point.setting, fmt::format("for {}, {}", kernel.name, kernel.points[n].why_none)});
  }
}

Study make_study(const StudyOptions& options) {
  const RealData data = open_real_data(options.data, 1, options.seed);
  std::vector<Setting> settings = data.layers;  // First, so that a NaN among the weights is met soon.
  std::ranges::move(synthetic_settings(options.seed, options.data.recipe), std::back_inserter(settings));
  StatusLine status("study", options.verbose);
  const std::vector<Opened> opened = open_all(options, status);
  std::vector<Subject> subjects;
  std::vector<std::size_t> pair_counts(opened.size());
  for (std::size_t i = 0; i < opened.size(); ++i) {
    if (!opened[i].kernel) continue;
    opened[i].kernel->runner->set_unhurried(true);
    const Contract& contract = opened[i].kernel->contract;
    const std::vector<Formats> pairs =
        options.operands.empty() ? pairs_to_study(contract.operands, data.layers) : contract.operands;
    for (const Formats& pair : pairs)
      subjects.push_back(subject_of(*opened[i].kernel->runner, contract.for_pair(pair)));
    pair_counts[i] = pairs.size();
  }
  for (const Formats& pair : pairs_of_models(options, subjects, data.layers))
    std::ranges::move(models(pair), std::back_inserter(subjects));

  Study study{.version = FP4CHECK_VERSION,
              .seed = options.seed,
              .weights = options.data.weights.value_or(""),
              .not_tried = data.unread,
              .recipe = options.data.recipe,
              .vectors = options.data.vector_path.value_or("")};
  measure_accuracy(subjects, settings, study, [&status](const std::string& doing) { status.show(doing); });
  auto next = study.kernels.begin();
  for (std::size_t i = 0; i < opened.size(); ++i) {
    if (!opened[i].kernel) {
      next = 1 + study.kernels.insert(next, {.name = options.kernels[i],
                                             .device = options.device.value_or(DeviceKind::kCuda),
                                             .why_not_run = opened[i].why_not});
      continue;
    }
    const std::span pairs(next, pair_counts[i]);
    for (KernelStudy& pair : pairs) {
      pair.contract = opened[i].kernel->contract;
      pair.is_emulated = opened[i].kernel->runner->source().emulated.has_value();
      if (pair.is_emulated) pair.device_name = report_on_device(*opened[i].kernel).name;
    }
    note_gaps(pairs, data.layers, study.not_tried);
    next += std::ssize(pairs);
  }
  for (KernelStudy& model : std::span(next, study.kernels.end())) model.is_model = true;
  for (KernelStudy& kernel : study.kernels) {
    if (kernel.is_emulated) continue;
    const reports::DeviceReport device = report_on_device(kernel.device);
    kernel.device_name = device.name;
    kernel.driver = device.driver;
  }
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
  if (!study.not_tried.empty() && !options.allow_partial) return ExitStatus::kCouldNotCheck;
  const auto was_measured = [](const KernelStudy& kernel) { return kernel.typical.outputs > 0; };
  return std::ranges::all_of(study.kernels, was_measured) ? ExitStatus::kPassed : ExitStatus::kCouldNotCheck;
}

}  // namespace

Command study_command(CLI::App& app) {
  const auto options = std::make_shared<StudyOptions>();
  CLI::App& flags = *app.add_subcommand("study", "Show what each format costs, and where kernels lose digits");
  flags.add_option("KERNEL", options->kernels, std::string(kKernelHelp) + " (default: the models alone)");
  add_kernel_flags(flags, *options, Emulation::kOffered);
  add_seed(flags, *options);
  add_weight_flags(flags, options->data);
  add_allow_partial(flags, options->allow_partial);
  add_json(flags, options->paths);
  add_path(flags, "--csv", "FILE", "Also write the kernels' figures as CSV", options->paths.csv);
  add_path(flags, "--html", "FILE", "Also write a page with plots", options->paths.html);
  flags.footer("Example: fp4check study exact my_kernel.cu --weights model.safetensors --html study.html");
  return {&flags, [options] { return run_study(*options); }};
}

}  // namespace fp4check::cli
