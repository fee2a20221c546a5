#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "cli/open_kernel.hpp"
#include "cli/terminal.hpp"
#include "reports/report.hpp"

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
  if (seen.largest.m == 0) return "  covered: nothing, since no case passed\n";
  const bool streams = seen.launches[static_cast<std::size_t>(Launch::kGraph)];
  return fmt::format(
      "  covered, each by itself: {} of 64 codes by operand and nibble; {} sfa and {} sfb bytes; {} residues of K mod "
      "{};\n"
      "    M to {}, K to {}, L to {}; layouts {}; scales {}; outputs {}{}\n",
      seen.codes.count(), seen.sfa_bytes.count(), seen.sfb_bytes.count(), seen.k_residues.count(), kResidueModulus,
      seen.largest.m, seen.largest.k, seen.largest.l, names_in<LayoutKind>(seen.layouts),
      names_in<Tiling>(seen.scale_layouts), names_in<OutputType>(seen.outputs), streams ? "; streams and graphs" : "");
}

std::string reach_text(const Reach& reach) {
  constexpr std::ptrdiff_t kMostRanges = 24;
  const auto shown = std::span(reach.unreached).first(std::min(std::ssize(reach.unreached), kMostRanges));
  const std::size_t more = reach.unreached.size() - shown.size();
  return fmt::format("  reached {} of the {} blocks of its PTX; {}{}{}\n", with_commas(reach.reached_blocks),
                     with_commas(reach.blocks),
                     shown.empty() ? "some copy of each source line ran" : "no case reached ", fmt::join(shown, " "),
                     more > 0 ? fmt::format(" and {} more, which --json lists", more) : "");
}

std::string corpus_text(const KernelReport& report) {
  const CheckResult& result = report.result;
  if (result.replayed + report.saved_left_out == 0) return "";
  const std::string left_out =
      fmt::format("; {} more are outside the contract or need --sanitize, and were left out", report.saved_left_out);
  return fmt::format("  saved findings: {} replayed, of which {} failed{}\n", result.replayed, result.still_failing,
                     report.saved_left_out > 0 ? left_out : "");
}

std::string hunt_text(const HuntReport& hunt, const CheckResult& result) {
  std::string text = fmt::format("  {} cases a second; coverage {}",
                                 with_commas(std::llround(static_cast<double>(result.cases) / result.seconds)),
                                 with_commas(hunt.marks));
  if (hunt.jobs > 1) text += fmt::format("; {} jobs", hunt.jobs);
  if (hunt.shard.count > 1) text += fmt::format("; shard {}/{}", hunt.shard.index, hunt.shard.count);
  if (!hunt.launches_unseen.empty()) text += "\n  its launches did not guide the hunt: " + hunt.launches_unseen;
  return text + "\n";
}

}  // namespace

std::string device_name(const KernelReport& report) {
  if (!report.emulation) return device_name(report.device);
  const auto& [architecture, target, reach] = *report.emulation;
  return fmt::format("an emulated {}{}", architecture,
                     target.empty() || target == architecture ? "" : ", from PTX for " + target);
}

std::string driver_name(const KernelReport& report) { return report.emulation ? "" : driver_name(report.device); }

std::string_view word_for(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kWords{"PASS", "FAIL", "NOT RUN"};
  return kWords[static_cast<std::size_t>(verdict)];
}

std::string outcome_text(const KernelReport& report) {
  const CheckResult& result = report.result;
  if (report.verdict() == Verdict::kNotRun) return printable(report.why_not_run);
  const std::size_t failures = report.failures();
  const auto known = std::ranges::count_if(report.saved, &SavedFinding::is_known);
  const std::string_view fresh = known > 0 ? "new " : "";
  const std::string found = failures == 0 ? fmt::format("no {}fault", fresh)
                                          : fmt::format("{} {}finding{}", failures, fresh, failures == 1 ? "" : "s");
  return fmt::format("{}{} in {} {}case{}, {:.1f} s", found, known > 0 ? fmt::format(" and {} known", known) : "",
                     with_commas(result.cases), report.emulation ? "emulated " : "", result.cases == 1 ? "" : "s",
                     result.seconds);
}

std::string finding_label(const Finding& finding, const SavedFinding& saved) {
  if (finding.in_contract()) return (saved.is_known ? "known, " : "") + finding.property;
  return fmt::format("note, outside the contract ({}), at {}", fmt::join(finding.breaches, ", "),
                     to_string(finding.failure.call().problem.shape));
}

std::string left_out_text(const std::vector<Shape>& shapes, std::int64_t skipped) {
  std::string list;
  for (const Shape& shape : shapes) list += " " + to_string(shape);
  std::string text =
      shapes.empty() ? "" : fmt::format("  left out as too slow here, unless given by --shape:{}\n", list);
  if (skipped > 0) text += fmt::format("  {} cases were skipped, since it is slow to emulate\n", with_commas(skipped));
  return text;
}

std::string unexamined_text(const Unexamined& unexamined) {
  return fmt::format("{} that no known fault's model predicts {} not examined, the first at {}",
                     unexamined.count == 1 ? "a failure" : with_commas(unexamined.count) + " failures",
                     unexamined.count == 1 ? "was" : "were", to_string(unexamined.first));
}

std::string not_tried_text(const KernelReport& report) {
  std::string text;
  for (const Omission& omission : report.not_tried)
    text += fmt::format("  not tried: {} {}: {}\n", name_of(omission.kind), omission.name, omission.reason);
  return printable(text);
}

std::string circumstances_text(const KernelReport& report, std::uint64_t seed) {
  const CheckResult& result = report.result;
  if (!report.contract) return "";
  const std::string driver = driver_name(report);
  std::string text = fmt::format("  on {}{}; contract: {}; seed {}; fp4check {}\n", device_name(report),
                                 driver.empty() ? "" : ", driver for CUDA " + driver, printable(report.contract_origin),
                                 seed, FP4CHECK_VERSION);
  if (report.hunt) text += hunt_text(*report.hunt, result);
  if (report.sanitizer)
    text += fmt::format("  under compute-sanitizer's {}, which leaves out large shapes\n", name_of(*report.sanitizer));
  text += left_out_text(result.shapes_left_out, result.skipped);
  text += corpus_text(report);
  if (report.layers + report.layers_left_out > 0)
    text += fmt::format("  with {} of the {} tensors of --weights\n", report.layers,
                        report.layers + report.layers_left_out);
  if (!report.lowered.empty()) text += fmt::format("  ran lowered for this GPU: {}\n", fmt::join(report.lowered, ", "));
  text += not_tried_text(report);
  if (result.unexamined.count > 0 && report.verdict() == Verdict::kFail)
    text += fmt::format("  {}\n", unexamined_text(result.unexamined));
  if (result.stalls > 0)
    text += fmt::format("  {} timed out and passed when made again, as on a busy machine\n",
                        result.stalls == 1 ? "a call" : fmt::format("{} calls", result.stalls));
  if (!result.stopped_because.empty()) text += fmt::format("  stopped early: {}\n", result.stopped_because);
  if (result.avoided > 0)
    text += fmt::format("  {} later cases were steered around what was found, to look for more\n",
                        with_commas(result.avoided));
  for (const std::string& diagnosis : report.mended)
    text += fmt::format("  no longer found, so --update-baseline drops it: {}\n", printable(diagnosis));
  if (report.verdict() == Verdict::kPass) {
    text += coverage_text(result.coverage);
    if (report.emulation && report.emulation->reach) text += reach_text(*report.emulation->reach);
    if (result.inconclusive > 0) {
      text += fmt::format("  not counted: {} more whose bounds were too wide to prove anything\n",
                          with_commas(result.inconclusive));
    }
  }
  return text;
}

std::string to_text(const KernelReport& report, std::uint64_t seed, std::FILE* stream) {
  constexpr std::array kColours{Colour::kGreen, Colour::kRed, Colour::kYellow};
  std::string word(word_for(report.verdict()));
  if (stream != nullptr) word = coloured(word, kColours[static_cast<std::size_t>(report.verdict())], stream);
  std::string text = fmt::format("{} {}: {}\n{}", word, printable(report.name), outcome_text(report),
                                 circumstances_text(report, seed));
  std::string notes;
  for (std::size_t i = 0; i < report.result.findings.size(); ++i) {
    const Finding& finding = report.result.findings[i];
    const SavedFinding& saved = report.saved[i];
    const std::string headline = fmt::format("  {}: {}\n", finding_label(finding, saved), finding.diagnosis);
    // Notes and known findings are brief, so that they never bury one that fails the check.
    if (!finding.in_contract()) {
      notes += headline;
    } else {
      text += "\n" + headline + (report.fails_it(i) ? finding_text(finding, saved) : "    " + saved.command + "\n");
    }
  }
  if (!notes.empty()) text += "\n" + notes;
  return report.hunt ? text + dispatch_text(report.hunt->dispatch) : text;
}

}  // namespace fp4check::cli
