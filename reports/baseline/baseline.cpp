#include "reports/baseline/baseline.hpp"

#include "base/refusals.hpp"
#include "reports/kernel_location.hpp"

namespace fp4check::reports {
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

Baseline::Baseline(BaselineOptions options) : options_(std::move(options)) {
  if (!options_.path) return;
  const std::string& path = *options_.path;
  std::error_code ignored;
  const bool exists = fs::exists(path, ignored);
  if (!exists && !options_.update) fail("--baseline {}: there is no such file; --update-baseline makes it", path);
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

Words Baseline::drop_mended(const CheckResult& result, const KernelReport& kernel) {
  const auto is_gone = [&](const BaselineEntry& entry) {
    const auto is_this = [&entry](const Finding& finding) { return matches(entry, finding, false); };
    const bool was_not_tried =
        result.leaves_out_large && find_cause(entry.identity.causes, Cause::Kind::kLargeSize) != nullptr;
    return entry.property != "sanitizer" && !was_not_tried && entry.emulated == kernel.device.is_emulated() &&
           is_about(entry, kernel.name) && std::ranges::none_of(result.findings, is_this) &&
           std::ranges::none_of(result.variants, is_this);
  };
  Words mended;
  for (const BaselineEntry& entry : entries_) {
    if (!is_gone(entry)) continue;
    mended.push_back(entry.diagnosis);
    dropped_.push_back(entry);
  }
  return mended;
}

bool Baseline::knows_or_learns(const Finding& finding, bool is_variant, const KernelReport& kernel) {
  const bool is_known = std::ranges::any_of(entries_, [&](const BaselineEntry& entry) {
    return is_about(entry, kernel.name) && matches(entry, finding, is_variant);
  });
  if (is_known || !options_.update || !finding.in_contract()) return is_known;
  added_.push_back({stored_name(kernel.name), finding.property, finding.diagnosis, finding.identity,
                    kernel.device.is_emulated() || finding.emulated.has_value()});
  return true;
}

void Baseline::save() const {
  if (!options_.update) return;
  update_baseline(*options_.path, [this](std::vector<BaselineEntry>& entries) {
    std::erase_if(entries, [this](const BaselineEntry& entry) { return contains(dropped_, entry); });
    for (const BaselineEntry& entry : added_) {
      if (!contains(entries, entry)) entries.push_back(entry);
    }
  });
}

}  // namespace fp4check::reports
