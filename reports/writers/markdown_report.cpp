// A summary for a CI job's page. All that a kernel or its name can touch stands in code, where Markdown has no say.
#include <fmt/core.h>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::reports {
namespace {

// Longer than any run of backticks in the text.
std::string fence_for(std::string_view text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

std::string code(std::string_view text) {
  const std::string line = one_line(text);
  return fmt::format("{0} {1} {0}", fence_for(line, 1), line);
}

std::string block(std::string_view language, std::string_view text) {
  return fmt::format("{0}{1}\n{2}{0}\n", fence_for(text, 3), language, printable(text));
}

}  // namespace

std::string to_markdown(std::span<const KernelReport> reports, std::uint64_t seed) {
  std::string text = fmt::format("## {}\n", title_text(reports));
  for (const KernelReport& report : reports) {
    const std::string outcome = outcome_text(report);
    text += fmt::format("\n### {} {}\n\n{}\n", word_for(report.verdict), code(report.name),
                        report.verdict == Verdict::kNotRun ? block("text", outcome + "\n") : outcome + "\n");
    for (const FindingReport& finding : report.findings) {
      if (!finding.in_contract) continue;
      text += fmt::format("**{}**: {}\n\n{}\n", finding_label(finding), code(finding.diagnosis),
                          block("text", finding_text(finding)));
    }
    if (!report.not_tried.empty()) text += block("text", not_tried_text(report)) + "\n";
    for (const std::string& diagnosis : report.mended.value_or(Words()))
      text += fmt::format("**no longer found**: {}\n\n", code(diagnosis));
    if (report.contract.empty()) continue;
    text += fmt::format("<details><summary>The whole report, and the contract</summary>\n\n{}\n{}\n</details>\n",
                        block("text", to_text(report, seed)), block("toml", report.contract));
  }
  return text + fmt::format("\nfp4check {}, seed {}\n", FP4CHECK_VERSION, seed);
}

}  // namespace fp4check::reports
