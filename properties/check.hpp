// The gate: runs a plan on a kernel and gathers what it shows.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "properties/coverage.hpp"
#include "properties/prefetcher.hpp"
#include "properties/triage.hpp"

namespace fp4check {

inline constexpr std::uint64_t kDefaultSeed = 1;

// `done` of `total` recipes have run.
using Progress = std::function<void(std::size_t done, std::size_t total, std::size_t findings)>;

struct CheckOptions {
  std::uint64_t seed = kDefaultSeed;
  std::vector<Shape> shapes;  // If any, the only ones to try.
  bool fail_fast = false;
  Progress progress;
  std::vector<Case> saved;  // Run first, each in a new process. They must be inside the contract.
  std::vector<std::function<std::vector<Case>()>> given;  // Made one at a time and run next. So must these.
};

struct CheckResult {
  std::int64_t cases = 0;         // Calls inside the contract that failed, or passed as evidence.
  std::int64_t inconclusive = 0;  // Calls that passed under bounds too wide to prove anything.
  std::int64_t avoided = 0;       // Cases that were changed or left out, since they would meet a known fault.
  std::vector<Finding> findings;
  Coverage coverage;
  // The contract's that are too large for a sanitizer or the emulator, and the first few that the emulator gave up.
  std::vector<Shape> shapes_left_out;
  std::int64_t skipped = 0;     // Further cases that the emulator had no time for.
  std::string stopped_because;  // Why the plan was not run to its end, if so.
  double seconds = 0;
  std::int64_t replayed = 0, still_failing = 0;  // Of the saved cases.

  void leave_out(const Shape& shape);
  // Counts the calls that were made.
  void add(const PreparedCase& prepared, const Trial& trial);
  void count_replay(const Trial& trial);
  bool has_fault() const { return std::ranges::any_of(findings, &Finding::in_contract); }
};

[[nodiscard]] CheckResult check(Lab& lab, const CheckOptions& options);

// Runs a saved case once more, in a new process.
[[nodiscard]] CheckResult replay(Lab& lab, const Case& saved);

}  // namespace fp4check
