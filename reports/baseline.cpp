#include "reports/baseline.hpp"

#include <fmt/core.h>

#include "cli/examine.hpp"

#include "base/errors.hpp"

namespace fp4check::cli {
namespace {

namespace fs = std::filesystem;

// Format 1 kept one entry for each cause, with the conditions of the first case that showed it. So such an entry also
// stands for the variants at its sizes, whatever their settings, and for its own diagnosis with more conditions.
bool matches_without_a_model(const BaselineEntry& entry, const Finding& finding, bool is_variant) {
  if (entry.diagnosis == finding.diagnosis) return true;
  Conditions needed = entry.identity.conditions;
  if (is_variant) std::erase_if(needed, [](const Condition& one) { return !one.is_a_size(); });
  const std::string effect = entry.diagnosis.substr(0, entry.diagnosis.rfind(" (when "));
  return share_a_cause(entry.identity.causes, finding.identity.causes) && finding.identity.needs(needed) &&
         (is_variant || finding.diagnosis.starts_with(effect + " (when "));
}

bool matches(const BaselineEntry& entry, const Finding& finding, bool is_variant) {
  return finding.in_contract() && (entry.identity.covers(finding.identity) ||
                                   (!entry.has_model && matches_without_a_model(entry, finding, is_variant)));
}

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
  entries_ = read_baseline(path);
}

std::string Baseline::stored_name(const std::string& kernel) const {
  const fs::path name = lasting_name(kernel);
  return name.is_absolute() ? name.lexically_relative(folder_).string() : name.string();
}

// A library may be built in another folder than last time.
bool Baseline::is_about(const BaselineEntry& entry, const std::string& kernel) const {
  std::error_code ignored;
  return entry.kernel == stored_name(kernel) || (fs::path(entry.kernel).filename() == fs::path(kernel).filename() &&
                                                 !fs::exists(folder_ / entry.kernel, ignored));
}

void Baseline::drop_mended(KernelReport& report) {
  const CheckResult& result = report.result;
  // Only a whole check can tell that a fault is gone.
  if (!result.stopped_because.empty() || !options_.shapes.empty() || report.hunt || options_.sanitizer ||
      result.skipped > 0 || result.unexamined.count > 0)
    return;
  const auto is_gone = [&](const BaselineEntry& entry) {
    const auto is_this = [&entry](const Finding& finding) { return matches(entry, finding, false); };
    return entry.property != "sanitizer" && entry.emulated == report.emulation.has_value() &&
           is_about(entry, report.name) && std::ranges::none_of(result.findings, is_this) &&
           std::ranges::none_of(result.variants, is_this);
  };
  for (const BaselineEntry& entry : entries_) {
    if (!is_gone(entry)) continue;
    report.mended.push_back(entry.diagnosis);
    dropped_.push_back(entry);
  }
}

bool Baseline::knows_or_learns(const Finding& finding, bool is_variant, const KernelReport& report) {
  const bool is_known = std::ranges::any_of(entries_, [&](const BaselineEntry& entry) {
    return is_about(entry, report.name) && matches(entry, finding, is_variant);
  });
  if (is_known || !options_.update_baseline || !finding.in_contract()) return is_known;
  added_.push_back(
      {stored_name(report.name), finding.property, finding.diagnosis, finding.identity, report.emulation.has_value()});
  return true;
}

void Baseline::apply(KernelReport& report) {
  CheckResult& result = report.result;
  report.saved.resize(result.findings.size());
  if (!options_.baseline || !report.why_not_run.empty()) return;
  drop_mended(report);
  for (std::size_t i = 0; i < result.findings.size(); ++i)
    report.saved[i].is_known = knows_or_learns(result.findings[i], false, report);
  for (Finding& variant : std::exchange(result.variants, {})) {
    (knows_or_learns(variant, true, report) ? result.variants : result.findings).push_back(std::move(variant));
  }
  report.saved.resize(result.findings.size());
}

void Baseline::save() const {
  if (!options_.update_baseline) return;
  update_baseline(*options_.baseline, [this](std::vector<BaselineEntry>& entries) {
    std::erase_if(entries, [this](const BaselineEntry& entry) { return contains(dropped_, entry); });
    for (const BaselineEntry& entry : added_) {
      if (!contains(entries, entry)) entries.push_back(entry);
    }
  });
}

}  // namespace fp4check::cli
