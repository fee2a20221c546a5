// Findings as one self-contained page.
#include <fmt/core.h>

#include "reports/html/page.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {
namespace {

std::string listing(std::string_view text) { return text.empty() ? "" : "<pre>" + html::escape(text) + "</pre>"; }

std::string kernel_html(const KernelReport& report, std::uint64_t seed) {
  std::string body = html::paragraph(outcome_text(report));
  std::string lesser;
  for (std::size_t i = 0; i < report.result.findings.size(); ++i) {
    const Finding& finding = report.result.findings[i];
    (report.fails_it(i) ? body : lesser) +=
        fmt::format("<p><strong>{}</strong>: {}</p>{}", html::escape(finding_label(finding, report.saved[i])),
                    html::name(finding.diagnosis), listing(finding_text(finding, report.saved[i])));
  }
  body += listing(circumstances_text(report, seed));
  if (report.hunt) body += listing(dispatch_text(report.hunt->dispatch));
  if (!lesser.empty()) body += html::folded("Known findings, and notes from outside the contract", lesser);
  return report.contract ? body + html::folded("The contract", listing(to_toml(*report.contract))) : body;
}

}  // namespace

std::string to_html(std::span<const KernelReport> reports, std::uint64_t seed) {
  std::string body;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const KernelReport& report = reports[i];
    body += html::section(fmt::format("kernel-{}", i), fmt::format("{} {}", word_for(report.verdict()), report.name),
                          kernel_html(report, seed));
  }
  return html::page(fmt::format("fp4check: {} of {} passed",
                                std::ranges::count(reports, Verdict::kPass, &KernelReport::verdict), reports.size()),
                    body + html::paragraph(fmt::format("fp4check {}, seed {}", FP4CHECK_VERSION, seed)));
}

}  // namespace fp4check::cli
