// Verdicts for people and for CI systems.
#pragma once

#include <span>

#include "reports/report.hpp"

namespace fp4check::reports {

// It opens with word_for() its verdict.
[[nodiscard]] std::string to_text(const KernelReport& report, std::uint64_t seed);
[[nodiscard]] std::string to_markdown(std::span<const KernelReport> reports, std::uint64_t seed);
[[nodiscard]] std::string to_html(std::span<const KernelReport> reports, std::uint64_t seed);
[[nodiscard]] std::string to_junit(std::span<const KernelReport> reports, std::uint64_t seed);

// The rest are the pieces that those share.

// "PASS", "FAIL" or "NOT RUN"
[[nodiscard]] std::string_view word_for(Verdict verdict);

// "fp4check: 1 of 2 passed"
[[nodiscard]] std::string title_text(std::span<const KernelReport> reports);

// "2 findings in 8,652 cases, 2.2 s", or why it was not run.
[[nodiscard]] std::string outcome_text(const KernelReport& report);

// The lines between the outcome and the findings.
[[nodiscard]] std::string circumstances_text(const KernelReport& report, std::uint64_t seed);

// What the emulator had no time for.
[[nodiscard]] std::string left_out_text(const Counts& counts);
[[nodiscard]] std::string unexamined_text(const Unexamined& unexamined);
[[nodiscard]] std::string not_tried_text(const KernelReport& report);
[[nodiscard]] std::string dispatch_text(const fuzz::Dispatch& dispatch);

// Its property, and whether it is known or only a note.
[[nodiscard]] std::string finding_label(const FindingReport& finding);

// Its details, and how to replay it.
[[nodiscard]] std::string finding_text(const FindingReport& finding);

}  // namespace fp4check::reports
