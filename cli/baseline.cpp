#include "cli/baseline.hpp"

#include <fmt/core.h>

#include "cli/examine.hpp"
#include "cli/json.hpp"
#include "harness/text.hpp"
#include "reference/errors.hpp"
#include "reference/files.hpp"
#include "reference/json_text.hpp"

namespace fp4check::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kBaselineFormat = 1;
constexpr std::size_t kLargestBaseline = 16 << 20;

}  // namespace

Baseline::Baseline(const Options& options) : options_(options) {
  if (!options.baseline) return;
  const std::string& path = *options.baseline;
  if (options.update_baseline) require_writable(path, "--baseline", false);
  std::error_code ignored;
  const bool exists = fs::exists(path, ignored);
  if (!exists && !options.update_baseline)
    throw InputError(fmt::format("--baseline {}: there is no such file; --update-baseline makes it", path));
  folder_ = fs::absolute(path).lexically_normal().parent_path();
  const std::string text = exists ? normalise_text(read_file(path, kLargestBaseline), path) : "";
  if (trim(text).empty()) return;
  try {
    const Json json = parse_json<Json>(text, path + ": the baseline", JsonComments::kSkipped);
    if (json.at("fp4check_baseline") != kBaselineFormat) {
      throw InputError(fmt::format("{}: it has format {}, and this fp4check reads format {}; upgrade fp4check", path,
                                   json["fp4check_baseline"].dump(), kBaselineFormat));
    }
    for (const Json& entry : json.at("findings")) {
      const auto field = [&entry](const char* key) { return entry.at(key).get<std::string>(); };
      entries_.push_back({field("kernel"), field("property"), field("diagnosis"), field("conditions"),
                          entry.at("causes").get<std::vector<std::string>>(), entry.value("emulated", false)});
    }
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{}: this is not a baseline, or it is damaged: {}", path, printable(error.what())));
  }
}

// The same cause under other conditions is a new fault.
bool Baseline::Entry::matches(const Finding& finding) const {
  return diagnosis == finding.diagnosis || (conditions == finding.conditions && share_a_cause(causes, finding.causes));
}

std::string Baseline::stored_name(const std::string& kernel) const {
  const fs::path name = lasting_name(kernel);
  return name.is_absolute() ? name.lexically_relative(folder_).string() : name.string();
}

// A library may be built in another folder than last time.
bool Baseline::is_about(const Entry& entry, const std::string& kernel) const {
  std::error_code ignored;
  return entry.kernel == stored_name(kernel) || (fs::path(entry.kernel).filename() == fs::path(kernel).filename() &&
                                                 !fs::exists(folder_ / entry.kernel, ignored));
}

void Baseline::apply(KernelReport& report) {
  if (!options_.baseline || !report.why_not_run.empty()) return;
  const std::vector<Finding>& findings = report.result.findings;
  // Only a whole check can tell that a fault is gone.
  const bool saw_all = report.result.stopped_because.empty() && options_.shapes.empty() && !report.hunt &&
                       !options_.sanitizer && report.result.skipped == 0;
  const auto is_gone = [&](const Entry& entry) {
    const auto is_this = [&entry](const Finding& finding) { return finding.in_contract() && entry.matches(finding); };
    return saw_all && entry.property != "sanitizer" && entry.emulated == report.emulation.has_value() &&
           is_about(entry, report.name) && std::ranges::none_of(findings, is_this);
  };
  for (const Entry& entry : entries_) {
    if (is_gone(entry)) report.mended.push_back(entry.diagnosis);
  }
  if (options_.update_baseline) std::erase_if(entries_, is_gone);
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    if (!finding.in_contract()) continue;
    const bool is_known = std::ranges::any_of(
        entries_, [&](const Entry& entry) { return is_about(entry, report.name) && entry.matches(finding); });
    if (!is_known && options_.update_baseline)
      entries_.push_back({stored_name(report.name), finding.property, finding.diagnosis, finding.conditions,
                          finding.causes, report.emulation.has_value()});
    report.saved[i].is_known = is_known || options_.update_baseline;
  }
  const std::string& stop = report.result.stopped_because;
  if (report.verdict() == Verdict::kPass && report.result.has_fault() && !stop.empty() && !report.hunt)
    report.why_not_run = "its known findings kept the check from its end: " + stop;
}

void Baseline::save() const {
  if (!options_.update_baseline) return;
  Json json{{"fp4check_baseline", kBaselineFormat}, {"findings", Json::array()}};
  for (const Entry& entry : entries_) {
    json["findings"].push_back({{"kernel", entry.kernel},
                                {"property", entry.property},
                                {"diagnosis", entry.diagnosis},
                                {"conditions", entry.conditions},
                                {"causes", entry.causes}});
    if (entry.emulated) json["findings"].back()["emulated"] = true;
  }
  write_file_atomically(*options_.baseline, report_text(json));
}

}  // namespace fp4check::cli
