// What a command found out about each kernel, and the forms that it is written in.
#pragma once

#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/options.hpp"
#include "fuzz/dispatch.hpp"
#include "properties/check.hpp"

namespace fp4check::cli {

enum class Verdict : std::uint8_t { kPass, kFail, kNotRun };

struct SavedFinding {
  std::string path;     // Empty if the case could not be saved.
  std::string command;  // How to replay it, or why it was not saved.
};

struct HuntReport {
  fuzz::Shard shard;
  std::int64_t jobs = 1;
  std::int64_t marks = 0;
  fuzz::Dispatch dispatch;
  std::string launches_unseen;  // Why the dispatch is missing, if it is.
};

struct KernelReport {
  std::string name;
  DeviceKind device = DeviceKind::kCuda;
  std::optional<Contract> contract;  // Missing if the kernel did not get that far.
  std::string contract_origin;
  std::string not_asked;
  std::vector<std::string> lowered;
  std::string why_not_run;
  CheckResult result;
  std::vector<SavedFinding> saved;  // One for each finding.
  std::optional<Sanitizer> sanitizer;
  std::int64_t saved_left_out = 0;  // Cases of the corpus that are outside the contract, or need another sanitizer.
  std::int64_t layers = 0, layers_left_out = 0;  // Of --weights.
  std::optional<HuntReport> hunt;

  Verdict verdict() const {
    if (result.has_fault()) return Verdict::kFail;
    return why_not_run.empty() ? Verdict::kPass : Verdict::kNotRun;
  }
};

// Colour is chosen for `stream`, which may be null.
[[nodiscard]] std::string to_text(const KernelReport& report, std::uint64_t seed, std::FILE* stream);
[[nodiscard]] std::string finding_text(const Finding& finding, const SavedFinding& saved);
[[nodiscard]] std::string dispatch_text(const fuzz::Dispatch& dispatch);
[[nodiscard]] std::string to_json(std::span<const KernelReport> reports, std::uint64_t seed);
[[nodiscard]] std::string to_junit(std::span<const KernelReport> reports, std::uint64_t seed);

}  // namespace fp4check::cli
