#include "reports/writers/bench_report.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "reports/json.hpp"

namespace fp4check::reports {
namespace {

constexpr double kMicro = 1e6;

// None unless there are several shapes, and each was timed.
std::optional<double> mean_ratio(const std::vector<Measurement>& measurements) {
  if (measurements.size() < 2) return std::nullopt;
  double logs = 0;
  for (const Measurement& one : measurements) {
    if (!one.kernel) return std::nullopt;
    logs += std::log(one.ratio());
  }
  return std::exp(logs / static_cast<double>(measurements.size()));
}

double gigabytes_per_second(const Measurement& one) {
  return static_cast<double>(one.bytes()) / one.kernel->median / 1e9;
}

Json measurement_json(const Measurement& one) {
  Json json{{"shape", shape_json(one.shape)},
            {"scales", name_of(one.scales)},
            {"wrong", one.wrong},
            {"reason", text_or_null(one.remark)}};
  if (one.formats != Formats()) json["operands"] = {one.formats.a->name, one.formats.b->name};
  if (!one.kernel) return json;
  json.update({{"median_us", one.kernel->median * kMicro},
               {"p10_us", one.kernel->low * kMicro},
               {"p90_us", one.kernel->high * kMicro},
               {"gb_per_s", gigabytes_per_second(one)},
               {"read_only_us", one.read_only->median * kMicro},
               {"ratio", one.ratio()}});
  return json;
}

}  // namespace

std::string to_text(const KernelTimes& times) {
  if (!times.why_not_run.empty())
    return fmt::format("NOT RUN {}: {}\n", printable(times.name), printable(times.why_not_run));
  std::string text =
      fmt::format("{} on {}{}", printable(times.name), times.device.name, times.lowered.empty() ? "" : ", lowered");
  const Formats formats = times.measurements.empty() ? Formats() : times.measurements.front().formats;
  text += formats == Formats() ? "\n" : fmt::format(", {}\n", to_string(formats));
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
  if (const std::optional<double> mean = mean_ratio(times.measurements))
    text += fmt::format("  {:<80}{:>8.3f}{}\n", "geometric mean", *mean, times.is_wrong() ? "  WRONG" : "");
  return text;
}

std::string to_json(const std::vector<KernelTimes>& all, std::uint64_t seed, std::int64_t runs) {
  Json json{{"format", kReportFormat},
            {"version", FP4CHECK_VERSION},
            {"seed", seed},
            {"runs", runs},
            {"kernels", Json::array()}};
  for (const KernelTimes& times : all) {
    Json timings = Json::array();
    for (const Measurement& one : times.measurements) timings.push_back(measurement_json(one));
    json["kernels"].push_back({{"name", times.name},
                               {"device", times.device.kind},
                               {"device_name", times.device.name},
                               {"driver", text_or_null(times.device.driver)},
                               {"contract", text_or_null(times.contract)},
                               {"lowered", times.lowered},
                               {"reason", text_or_null(times.why_not_run)},
                               {"timings", timings}});
  }
  return report_text(json);
}

}  // namespace fp4check::reports
