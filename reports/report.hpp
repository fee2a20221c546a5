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
  std::string path;       // Empty if the case could not be saved.
  std::string command;    // How to replay it, or why it was not saved.
  bool is_known = false;  // To the baseline.
};

struct HuntReport {
  fuzz::Shard shard;
  std::int64_t jobs = 1;
  std::int64_t marks = 0;
  fuzz::Dispatch dispatch;
  std::string launches_unseen;  // Why the dispatch is missing, if it is.
};

struct EmulationReport {
  std::string architecture;
  std::string target;          // Of the PTX, which may be older. Empty if it did not load.
  std::optional<Reach> reach;  // For a pass.
};

struct KernelReport {
  std::string name;
  DeviceKind device = DeviceKind::kCuda;
  std::optional<Contract> contract;  // Missing if the kernel did not get that far.
  std::string contract_origin;
  std::vector<Omission> not_tried;
  std::vector<std::string> lowered;
  std::string why_not_run;
  CheckResult result;
  std::vector<SavedFinding> saved;  // One for each finding.
  std::optional<Sanitizer> sanitizer;
  std::int64_t saved_left_out = 0;  // Cases of the corpus that are outside the contract, or need another sanitizer.
  std::int64_t layers = 0, layers_left_out = 0;  // Of --weights.
  std::optional<HuntReport> hunt;
  std::optional<EmulationReport> emulation;

  std::vector<std::string> mended;  // The diagnoses in the baseline that are no longer found.

  bool fails_it(std::size_t finding) const {
    return result.findings[finding].in_contract() && !saved[finding].is_known;
  }

  std::size_t failures() const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < result.findings.size(); ++i) count += fails_it(i) ? 1 : 0;
    return count;
  }

  Verdict verdict() const {
    if (failures() > 0) return Verdict::kFail;
    return why_not_run.empty() ? Verdict::kPass : Verdict::kNotRun;
  }
};

// The device's or the emulator's.
[[nodiscard]] std::string device_name(const KernelReport& report);
[[nodiscard]] std::string driver_name(const KernelReport& report);

// "PASS", "FAIL" or "NOT RUN"
[[nodiscard]] std::string_view word_for(Verdict verdict);

// "2 findings in 8,652 cases, 2.2 s", or why it was not run.
[[nodiscard]] std::string outcome_text(const KernelReport& report);

// The lines between that and the findings.
[[nodiscard]] std::string circumstances_text(const KernelReport& report, std::uint64_t seed);

// Those among them that tell what there was no time for.
[[nodiscard]] std::string left_out_text(const std::vector<Shape>& shapes, std::int64_t skipped);

[[nodiscard]] std::string unexamined_text(const Unexamined& unexamined);
// A line for each thing that was asked for and not tried.
[[nodiscard]] std::string not_tried_text(const KernelReport& report);
// Its property, and whether it is known or only a note.
[[nodiscard]] std::string finding_label(const Finding& finding, const SavedFinding& saved);

// Colour is chosen for `stream`, which may be null.
[[nodiscard]] std::string to_text(const KernelReport& report, std::uint64_t seed, std::FILE* stream);
[[nodiscard]] std::string finding_text(const Finding& finding, const SavedFinding& saved);
[[nodiscard]] std::string dispatch_text(const fuzz::Dispatch& dispatch);
[[nodiscard]] std::string to_json(std::span<const KernelReport> reports, std::uint64_t seed);
[[nodiscard]] std::string to_markdown(std::span<const KernelReport> reports, std::uint64_t seed);
[[nodiscard]] std::string to_html(std::span<const KernelReport> reports, std::uint64_t seed);
[[nodiscard]] std::string to_junit(std::span<const KernelReport> reports, std::uint64_t seed);

}  // namespace fp4check::cli
