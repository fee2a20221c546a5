// Findings as one self-contained page.
#include <fmt/core.h>

#include "reports/html/page.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::reports {
namespace {

std::string listing(std::string_view text) { return text.empty() ? "" : "<pre>" + html::escape(text) + "</pre>"; }

std::string kernel_html(const KernelReport& report, std::uint64_t seed) {
  std::string body = html::paragraph(outcome_text(report));
  std::string lesser;
  for (const FindingReport& finding : report.findings) {
    (finding.fails_the_kernel() ? body : lesser) +=
        fmt::format("<p><strong>{}</strong>: {}</p>{}", html::escape(finding_label(finding)),
                    html::name(finding.diagnosis), listing(finding_text(finding)));
  }
  body += listing(circumstances_text(report, seed));
  if (report.hunt) body += listing(dispatch_text(report.hunt->dispatch));
  if (!lesser.empty()) body += html::folded("Known findings, and notes from outside the contract", lesser);
  return report.contract.empty() ? body : body + html::folded("The contract", listing(report.contract));
}

}  // namespace

std::string to_html(std::span<const KernelReport> reports, std::uint64_t seed) {
  std::string body;
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const KernelReport& report = reports[i];
    body += html::section(fmt::format("kernel-{}", i), fmt::format("{} {}", word_for(report.verdict), report.name),
                          kernel_html(report, seed));
  }
  return html::page(title_text(reports),
                    body + html::paragraph(fmt::format("fp4check {}, seed {}", FP4CHECK_VERSION, seed)));
}

}  // namespace fp4check::reports
