#include <fmt/core.h>

#include <cmath>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/open_kernel.hpp"
#include "cli/output.hpp"
#include "cli/preflight.hpp"
#include "reports/json.hpp"
#include "studies/bench.hpp"

namespace fp4check::cli {
namespace {

constexpr double kMicro = 1e6;

struct KernelTimes {
  std::string name;
  DeviceKind device = DeviceKind::kCuda;
  std::string contract;
  std::vector<std::string> lowered;
  std::string why_not_run;
  std::vector<Measurement> measurements;

  bool is_wrong() const { return std::ranges::any_of(measurements, &Measurement::wrong); }
  bool is_timed() const {
    return std::ranges::any_of(measurements, [](const Measurement& one) { return one.kernel.has_value(); });
  }

  std::optional<double> mean_ratio() const {
    double logs = 0;
    for (const Measurement& one : measurements) {
      if (!one.kernel) return std::nullopt;
      logs += std::log(one.ratio());
    }
    return measurements.empty() ? std::nullopt
                                : std::optional(std::exp(logs / static_cast<double>(measurements.size())));
  }
};

double gigabytes_per_second(const Measurement& one) {
  return static_cast<double>(one.bytes()) / one.kernel->median / 1e9;
}

KernelTimes time_kernel(const std::string& name, const Options& options) {
  KernelTimes times{name, options.device.value_or(DeviceKind::kCuda)};
  StatusLine status(name, options.verbose);
  try {
    const OpenKernel kernel = open_kernel(name, options, status);
    times.device = kernel.contract.device;
    times.contract = to_toml(kernel.contract);
    const BenchOptions bench{options.scales.value_or(kernel.contract.scale_layouts.front()),
                             static_cast<int>(options.runs), options.seed};
    for (const Shape& shape : options.shapes.empty() ? kRankedShapes : options.shapes) {
      status.show("timing " + to_string(shape));
      times.measurements.push_back(measure(*kernel.runner, kernel.contract, shape, bench));
    }
    times.lowered.assign(kernel.runner->lowered().begin(), kernel.runner->lowered().end());
  } catch (const CannotCheck& error) {
    times.why_not_run = error.what();
  }
  return times;
}

std::string to_table(const KernelTimes& times) {
  if (!times.why_not_run.empty())
    return fmt::format("NOT RUN {}: {}\n", printable(times.name), printable(times.why_not_run));
  std::string text = fmt::format("{} on {}{}\n", printable(times.name), device_name(times.device),
                                 times.lowered.empty() ? "" : ", lowered");
  text += fmt::format("  {:<16}{:<8}{:>11}{:>22}{:>9}{:>14}{:>8}\n", "M x K x L", "scales", "median us", "10th to 90th",
                      "GB/s", "read-only us", "ratio");
  for (const Measurement& one : times.measurements) {
    text += fmt::format("  {:<16}{:<8}", to_string(one.shape), name_of(one.scales));
    if (one.kernel) {
      text += fmt::format("{:>11.2f}{:>22}{:>9.1f}{:>14.2f}{:>8.3f}", one.kernel->median * kMicro,
                          fmt::format("{:.2f} to {:.2f}", one.kernel->low * kMicro, one.kernel->high * kMicro),
                          gigabytes_per_second(one), one.read_only->median * kMicro, one.ratio());
    }
    text += one.remark.empty() ? "\n" : fmt::format("  {}: {}\n", one.wrong ? "WRONG" : "not timed", one.remark);
  }
  const std::optional<double> mean = times.mean_ratio();
  if (mean && times.measurements.size() > 1)
    text += fmt::format("  {:<80}{:>8.3f}{}\n", "geometric mean", *mean, times.is_wrong() ? "  WRONG" : "");
  return text;
}

Json measurement_json(const Measurement& one) {
  Json json{{"shape", shape_json(one.shape)},
            {"scales", name_of(one.scales)},
            {"wrong", one.wrong},
            {"reason", text_or_null(one.remark)}};
  if (!one.kernel) return json;
  json.update({{"median_us", one.kernel->median * kMicro},
               {"p10_us", one.kernel->low * kMicro},
               {"p90_us", one.kernel->high * kMicro},
               {"gb_per_s", gigabytes_per_second(one)},
               {"read_only_us", one.read_only->median * kMicro},
               {"ratio", one.ratio()}});
  return json;
}

std::string times_json(const std::vector<KernelTimes>& all, const Options& options) {
  Json json{{"format", kReportFormat},
            {"version", FP4CHECK_VERSION},
            {"seed", options.seed},
            {"runs", options.runs},
            {"kernels", Json::array()}};
  for (const KernelTimes& times : all) {
    Json timings = Json::array();
    for (const Measurement& one : times.measurements) timings.push_back(measurement_json(one));
    json["kernels"].push_back({{"name", times.name},
                               {"device", name_of(times.device)},
                               {"device_name", device_name(times.device)},
                               {"driver", text_or_null(driver_name(times.device))},
                               {"contract", text_or_null(times.contract)},
                               {"lowered", times.lowered},
                               {"reason", text_or_null(times.why_not_run)},
                               {"timings", timings}});
  }
  return report_text(json);
}

}  // namespace

ExitStatus run_bench(const Options& options) {
  require_sound_options(options, ReportSubject::kSpeed);
  std::vector<KernelTimes> all;
  for (const std::string& name : options.kernels) {
    all.push_back(time_kernel(name, options));
    print_section(to_table(all.back()), options, all.size() == 1);
  }
  write_json(times_json(all, options), options);
  if (std::ranges::any_of(all, &KernelTimes::is_wrong)) return ExitStatus::kFinding;
  const auto is_done = [](const KernelTimes& times) { return times.why_not_run.empty() && times.is_timed(); };
  return std::ranges::all_of(all, is_done) ? ExitStatus::kPassed : ExitStatus::kCouldNotCheck;
}

}  // namespace fp4check::cli
