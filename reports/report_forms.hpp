// Tells fp4check's own reports, of this release or an earlier one, from every other file.
#pragma once

#include <cstdint>
#include <filesystem>

namespace fp4check::reports {

inline constexpr std::size_t kLargestReport = 64 << 20;

enum class ReportForm : std::uint8_t { kJson, kJunit, kMarkdown, kHtml, kCsv };

// Those of check, replay and fuzz; of merge; of study; of bench.
enum class ReportSubject : std::uint8_t { kVerdicts, kMergedVerdicts, kAccuracy, kSpeed };

// Whether nothing is lost when a report of this form and subject replaces the file.
[[nodiscard]] bool is_blank_or_report(const std::filesystem::path& path, ReportForm form, ReportSubject subject);

}  // namespace fp4check::reports
