// Findings that a project knows of and lives with, so that only new ones fail its gate.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/report.hpp"

namespace fp4check::cli {

class Baseline {
 public:
  // Reads --baseline. With --update-baseline it need not exist yet. An InputError names the file and the cause.
  explicit Baseline(const Options& options);

  // Marks the known findings, and lists those that are gone. With --update-baseline, first takes the report's in.
  void apply(KernelReport& report);

  // Does nothing without --update-baseline.
  void save() const;

 private:
  struct Entry {
    std::string kernel;  // A built-in name, or a path from the baseline's folder.
    std::string property, diagnosis, conditions;
    std::vector<std::string> causes;
    bool emulated = false;  // A device and the emulator each see faults that the other misses.

    bool matches(const Finding& finding) const;
  };

  std::string stored_name(const std::string& kernel) const;
  bool is_about(const Entry& entry, const std::string& kernel) const;

  const Options& options_;
  std::filesystem::path folder_;
  std::vector<Entry> entries_;
};

}  // namespace fp4check::cli
