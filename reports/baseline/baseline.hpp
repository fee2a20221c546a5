// Findings that a project knows of and lives with, so that only new ones fail its gate.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reports/baseline/baseline_file.hpp"
#include "reports/report.hpp"

namespace fp4check::reports {

struct BaselineOptions {
  std::optional<std::string> path;
  bool update = false;
};

class Baseline {
 public:
  // Reads the file. For an update it need not exist yet. An InputError names the file and the cause.
  explicit Baseline(BaselineOptions options);

  // An update takes in every new finding that is inside the contract.
  [[nodiscard]] bool knows_or_learns(const Finding& finding, bool is_variant, const KernelReport& kernel);

  // Returns the diagnoses of the kernel's entries that a whole check no longer finds. An update drops them.
  [[nodiscard]] Words drop_mended(const CheckResult& result, const KernelReport& kernel);

  // Makes this run's changes to the file as it is now, so that other runs' changes stay.
  void save() const;

 private:
  std::string stored_name(const std::string& kernel) const;
  bool is_about(const BaselineEntry& entry, const std::string& kernel) const;

  BaselineOptions options_;
  std::filesystem::path folder_;
  std::vector<BaselineEntry> entries_, added_, dropped_;
};

}  // namespace fp4check::reports
