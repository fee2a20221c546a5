#include <fmt/format.h>

#include <cmath>

#include "cli/open_kernel.hpp"
#include "cli/report.hpp"
#include "cli/terminal.hpp"
#include "harness/text.hpp"

namespace fp4check::cli {
namespace {

template <typename Enum, std::size_t kCount>
std::string names_in(const std::bitset<kCount>& set) {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < kCount; ++i) {
    if (set[i]) names.push_back(name_of(static_cast<Enum>(i)));
  }
  return fmt::format("{}", fmt::join(names, " "));
}

std::string coverage_text(const Coverage& seen) {
  const bool streams = seen.launches[static_cast<std::size_t>(Launch::kGraph)];
  return fmt::format(
      "  covered, each by itself: {} of 64 codes by operand and nibble; {} sfa and {} sfb bytes; {} residues of K mod "
      "{};\n"
      "    M to {}, K to {}, L to {}; layouts {}; scales {}; outputs {}{}\n",
      seen.codes.count(), seen.sfa_bytes.count(), seen.sfb_bytes.count(), seen.k_residues.count(), kResidueModulus,
      seen.largest.m, seen.largest.k, seen.largest.l, names_in<LayoutKind>(seen.layouts),
      names_in<Tiling>(seen.scale_layouts), names_in<OutputType>(seen.outputs), streams ? "; streams and graphs" : "");
}

std::string headline(const KernelReport& report, std::FILE* stream) {
  const CheckResult& result = report.result;
  const std::string name = printable(report.name);
  const auto word = [stream](std::string_view text, Colour colour) {
    return stream == nullptr ? std::string(text) : coloured(text, colour, stream);
  };
  const std::string cases = fmt::format("{} case{}", with_commas(result.cases), result.cases == 1 ? "" : "s");
  switch (report.verdict()) {
    case Verdict::kNotRun:
      return fmt::format("{} {}: {}\n", word("NOT RUN", Colour::kYellow), name, printable(report.why_not_run));
    case Verdict::kPass:
      return fmt::format("{} {}: no fault in {}, {:.1f} s\n", word("PASS", Colour::kGreen), name, cases,
                         result.seconds);
    case Verdict::kFail: break;
  }
  const auto faults = std::ranges::count_if(result.findings, &Finding::in_contract);
  return fmt::format("{} {}: {} finding{} in {}, {:.1f} s\n", word("FAIL", Colour::kRed), name, faults,
                     faults == 1 ? "" : "s", cases, result.seconds);
}

std::string corpus_text(const KernelReport& report) {
  const CheckResult& result = report.result;
  if (result.replayed + report.saved_left_out == 0) return "";
  const std::string left_out = fmt::format("; {} more are outside the contract or need --sanitize, and were left out", report.saved_left_out);
  return fmt::format("  saved findings: {} replayed, of which {} failed{}\n", result.replayed, result.still_failing, report.saved_left_out > 0 ? left_out : "");
}

std::string hunt_text(const HuntReport& hunt, const CheckResult& result) {
  std::string text = fmt::format("  {} cases a second; coverage {}", with_commas(std::llround(static_cast<double>(result.cases) / result.seconds)), with_commas(hunt.marks));
  if (hunt.jobs > 1) text += fmt::format("; {} jobs", hunt.jobs);
  if (hunt.shard.count > 1) text += fmt::format("; shard {}/{}", hunt.shard.index, hunt.shard.count);
  if (!hunt.launches_unseen.empty()) text += "\n  its launches did not guide the hunt: " + hunt.launches_unseen;
  return text + "\n";
}

}  // namespace

std::string to_text(const KernelReport& report, std::uint64_t seed, std::FILE* stream) {
  const CheckResult& result = report.result;
  std::string text = headline(report, stream);
  if (!report.contract) return text;
  text += fmt::format("  on {}; contract: {}; seed {}\n", device_name(report.device), printable(report.contract_origin),
                      seed);
  if (report.hunt) text += hunt_text(*report.hunt, result);
  if (report.sanitizer) text += fmt::format("  under compute-sanitizer's {}, which leaves out large shapes\n", name_of(*report.sanitizer));
  text += corpus_text(report);
  if (report.layers + report.layers_left_out > 0)
    text += fmt::format("  with {} of the {} tensors of --weights; any others are past the contract's sizes\n", report.layers, report.layers + report.layers_left_out);
  if (!report.lowered.empty()) text += fmt::format("  ran lowered for this GPU: {}\n", fmt::join(report.lowered, ", "));
  if (!report.not_asked.empty())
    text += fmt::format("  not tried, since a contest file cannot be given them: {}\n", report.not_asked);
  if (!result.stopped_because.empty()) text += fmt::format("  stopped early: {}\n", result.stopped_because);
  if (result.avoided > 0)
    text += fmt::format("  {} later cases were steered around what was found, to look for more\n",
                        with_commas(result.avoided));
  if (report.verdict() == Verdict::kPass) {
    text += coverage_text(result.coverage);
    if (result.inconclusive > 0) {
      text += fmt::format("  not counted: {} more whose bounds were too wide to prove anything\n",
                          with_commas(result.inconclusive));
    }
  }
  for (std::size_t i = 0; i < result.findings.size(); ++i) {
    const Finding& finding = result.findings[i];
    if (finding.in_contract()) {
      text +=
          fmt::format("\n  {}: {}\n{}", finding.property, finding.diagnosis, finding_text(finding, report.saved[i]));
    } else {  // Brief, so that notes never bury a finding.
      text += fmt::format("\n  note, outside the contract ({}), at {}: {}\n    {}\n", fmt::join(finding.breaches, ", "),
                          to_string(finding.failure.call().problem.shape), finding.diagnosis, report.saved[i].command);
    }
  }
  return report.hunt ? text + dispatch_text(report.hunt->dispatch) : text;
}

}  // namespace fp4check::cli
