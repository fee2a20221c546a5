// Baselines as files. docs/gating.md describes the format.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "properties/triage/finding.hpp"

namespace fp4check::reports {

struct BaselineEntry {
  std::string kernel;  // A built-in name, or a path from the baseline's folder.
  std::string property, diagnosis;
  FaultIdentity identity;
  bool emulated = false;  // A device and the emulator each see faults that the other misses.
  bool has_model = true;  // Entries of format 1 have none.

  friend bool operator==(const BaselineEntry&, const BaselineEntry&) = default;
};

// A file that is missing or empty has no entries. An InputError names the file and the cause.
[[nodiscard]] std::vector<BaselineEntry> read_baseline(const std::filesystem::path& path);

// Reads, edits and writes the file while no other fp4check does.
void update_baseline(const std::filesystem::path& path, const std::function<void(std::vector<BaselineEntry>&)>& edit);

}  // namespace fp4check::reports
