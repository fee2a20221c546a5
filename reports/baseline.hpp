// Findings that a project knows of and lives with, so that only new ones fail its gate.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reports/baseline_file.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {

class Baseline {
 public:
  // Reads --baseline. With --update-baseline it need not exist yet. An InputError names the file and the cause.
  explicit Baseline(const Options& options);

  // Marks the known findings, and lists those that are gone. With --update-baseline, first takes the report's in.
  // A variant that is not known becomes a finding, whose case is still to be saved.
  void apply(KernelReport& report);

  // Makes this run's changes to the file as it is now, so that other runs' changes stay.
  void save() const;

 private:
  std::string stored_name(const std::string& kernel) const;
  bool is_about(const BaselineEntry& entry, const std::string& kernel) const;
  void drop_mended(KernelReport& report);
  bool knows_or_learns(const Finding& finding, bool is_variant, const KernelReport& report);

  const Options& options_;
  std::filesystem::path folder_;
  std::vector<BaselineEntry> entries_, added_, dropped_;
};

}  // namespace fp4check::cli
