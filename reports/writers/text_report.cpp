#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::reports {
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
  std::vector<std::string> parts;
  if (seen.operands != std::set{Formats()}) {
    std::vector<std::string> pairs;
    pairs.reserve(seen.operands.size());
    for (const Formats& pair : seen.operands) pairs.push_back(to_string(pair));
    constexpr std::size_t kMostPairs = 4;
    parts.push_back(pairs.size() > kMostPairs ? fmt::format("{} pairs of formats", pairs.size())
                                              : fmt::format("{}", fmt::join(pairs, ", ")));
  }
  const auto has_fp4 = [&seen](const Format* Formats::* operand) {
    return std::ranges::any_of(seen.operands,
                               [operand](const Formats& pair) { return &(pair.*operand)->value == &kE2m1; });
  };
  const int codes = 32 * (static_cast<int>(has_fp4(&Formats::a)) + static_cast<int>(has_fp4(&Formats::b)));
  if (codes > 0) parts.push_back(fmt::format("{} of {} codes by operand and nibble", seen.codes.count(), codes));
  if (seen.sfb_bytes.any())
    parts.push_back(fmt::format("{} sfa and {} sfb bytes", seen.sfa_bytes.count(), seen.sfb_bytes.count()));
  if (seen.sfb_bytes.none() && seen.sfa_bytes.any())
    parts.push_back(fmt::format("{} sfa bytes", seen.sfa_bytes.count()));
  if (seen.exponents.any()) parts.push_back(fmt::format("{} E8M0 codes", seen.exponents.count()));
  return fmt::format(
      "  covered, each by itself: {}; {} of K mod {};\n"
      "    M to {}, K to {}, L to {}{}; layouts {}; scales {}; outputs {}{}\n",
      fmt::join(parts, "; "), counted(static_cast<std::int64_t>(seen.k_residues.count()), "residue"), kResidueModulus,
      seen.largest.m, seen.largest.k, seen.largest.l,
      seen.largest.n > 1 ? fmt::format(", N to {}", seen.largest.n) : "", names_in<LayoutKind>(seen.layouts),
      names_in<Tiling>(seen.scale_layouts), names_in<OutputType>(seen.outputs), streams ? "; streams and graphs" : "");
}

std::string reach_text(const PtxCoverage& reach) {
  constexpr std::ptrdiff_t kMostRanges = 24;
  const auto shown = std::span(reach.unreached).first(std::min(std::ssize(reach.unreached), kMostRanges));
  const std::size_t more = reach.unreached.size() - shown.size();
  return fmt::format("  reached {} of the {} blocks of its PTX; {}{}{}\n", with_commas(reach.reached_blocks),
                     with_commas(reach.blocks), shown.empty() ? "each source line ran" : "no case reached ",
                     fmt::join(shown, " "), more > 0 ? fmt::format(" and {} more, which --json lists", more) : "");
}

std::string corpus_text(const CorpusReport& corpus) {
  if (corpus == CorpusReport()) return "";
  const std::string left_out =
      fmt::format("; {} more are outside the contract or need --sanitize, and were left out", corpus.left_out);
  return fmt::format("  saved findings: {} replayed, of which {} failed{}\n", corpus.replayed, corpus.still_failing,
                     corpus.left_out > 0 ? left_out : "");
}

std::string hunt_text(const KernelReport& report) {
  const HuntReport& hunt = *report.hunt;
  std::string text = fmt::format("  {} cases a second; coverage {}",
                                 with_commas(std::llround(static_cast<double>(report.counts.cases) / report.seconds)),
                                 with_commas(hunt.coverage));
  if (hunt.jobs > 1) text += fmt::format("; {} jobs", hunt.jobs);
  if (hunt.shard_count > 1) text += fmt::format("; shard {}/{}", fmt::join(hunt.shards, ","), hunt.shard_count);
  if (!hunt.launches_unseen.empty()) text += "\n  its launches did not guide the hunt: " + hunt.launches_unseen;
  return text + "\n";
}

std::string pass_text(const PassReport& pass) {
  if (pass.cases == 0)
    return fmt::format("  no pass on an emulated {}: {}\n", pass.architecture, printable(pass.reason));
  return fmt::format("  a short pass on an emulated {} added {} in {} cases{}\n", pass.architecture,
                     pass.findings == 0 ? "no finding" : counted(pass.findings, "finding"), with_commas(pass.cases),
                     pass.reason.empty() ? "" : ", and stopped: " + printable(pass.reason));
}

// Where it ran, and on what.
std::string setting_text(const KernelReport& report, std::uint64_t seed) {
  const DeviceReport& device = report.device;
  std::string text = fmt::format("  on {}{}; contract: {}; seed {}; fp4check {}\n", device.name,
                                 device.driver.empty() ? "" : ", driver for CUDA " + device.driver,
                                 printable(report.contract_origin), seed, FP4CHECK_VERSION);
  if (report.hunt) text += hunt_text(report);
  if (!report.sanitizer.empty())
    text += fmt::format("  under compute-sanitizer's {}, which leaves out large shapes\n", report.sanitizer);
  text += left_out_text(report.counts) + corpus_text(report.corpus);
  if (report.leaves_out_large) text += "  without large sizes, since --skip-large was given\n";
  for (const PassReport& pass : report.passes) text += pass_text(pass);
  if (const auto& [layers, left_out] = report.weights; layers + left_out > 0)
    text += fmt::format("  with {} of the {} tensors of --weights\n", layers, layers + left_out);
  if (!report.stand_ins.empty())
    text += fmt::format("  the reference stood in for {}, so the code around it was checked\n",
                        fmt::join(report.stand_ins, " and "));
  if (report.counts.tunings > 1) text += fmt::format("  its autotuner has {} configurations\n", report.counts.tunings);
  if (!report.lowered.empty()) text += fmt::format("  ran lowered for this GPU: {}\n", fmt::join(report.lowered, ", "));
  return text;
}

// What a pass rests on.
std::string evidence_text(const KernelReport& report) {
  std::string text = coverage_text(report.counts.coverage);
  if (const Counts& counts = report.counts; counts.large + counts.skipped_large > 0) {
    text += fmt::format("  {} of the cases had a large shape, and were judged at a few outputs{}\n", counts.large,
                        counts.skipped_large > 0
                            ? fmt::format("; {} more were too slow to emulate to an output", counts.skipped_large)
                            : "");
  }
  if (report.reach) text += reach_text(*report.reach);
  if (report.counts.inconclusive > 0) {
    text += fmt::format("  not counted: {} more whose bounds were too wide to prove anything\n",
                        with_commas(report.counts.inconclusive));
  }
  return text;
}

}  // namespace

std::string_view word_for(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kWords{"PASS", "NOT RUN", "FAIL"};
  return kWords[static_cast<std::size_t>(verdict)];
}

std::string title_text(std::span<const KernelReport> reports) {
  return fmt::format("fp4check: {} of {} passed", std::ranges::count(reports, Verdict::kPass, &KernelReport::verdict),
                     reports.size());
}

std::string outcome_text(const KernelReport& report) {
  if (report.verdict == Verdict::kNotRun) return printable(report.reason);
  const auto failures = std::ranges::count_if(report.findings, &FindingReport::fails_the_kernel);
  const auto known = std::ranges::count_if(report.findings, &SavedFinding::is_known, &FindingReport::saved);
  const std::string fresh = known > 0 ? "new " : "";
  const std::int64_t cases = report.counts.cases;
  return fmt::format("{}{} in {} {}, {:.1f} s",
                     failures == 0 ? "no " + fresh + "fault" : counted(failures, fresh + "finding"),
                     known > 0 ? fmt::format(" and {} known", known) : "", with_commas(cases),
                     plural(cases, report.device.is_emulated() ? "emulated case" : "case"), report.seconds);
}

std::string finding_label(const FindingReport& finding) {
  const std::string origin = finding.emulated.empty() ? "" : ", on an emulated " + finding.emulated;
  if (finding.in_contract) return (finding.saved.is_known ? "known, " : "") + finding.property + origin;
  const std::string note = fmt::format("note, outside the contract ({})", fmt::join(finding.outside, ", "));
  return finding.diagnosis.starts_with("at ") ? note : note + ", at " + to_string(finding.shape);
}

std::string left_out_text(const Counts& counts) {
  std::string list;
  for (const Shape& shape : counts.shapes_left_out) list += " " + to_string(shape);
  std::string text =
      list.empty() ? "" : fmt::format("  left out as too slow or too large here, unless given by --shape:{}\n", list);
  if (counts.skipped > 0)
    text += fmt::format("  {} cases were skipped, since it is slow to emulate\n", with_commas(counts.skipped));
  return text;
}

std::string unexamined_text(const Unexamined& unexamined) {
  return fmt::format("{} that no known fault's model predicts {} not examined, the first at {}",
                     unexamined.count == 1 ? "a failure" : with_commas(unexamined.count) + " failures",
                     unexamined.count == 1 ? "was" : "were", to_string(unexamined.first));
}

std::string not_tried_text(const KernelReport& report) {
  std::string text;
  for (const OmissionReport& omission : report.not_tried)
    text += fmt::format("  not tried: {} {}: {}\n", omission.kind, omission.name, omission.reason);
  return printable(text);
}

std::string circumstances_text(const KernelReport& report, std::uint64_t seed) {
  if (report.contract.empty()) return "";
  const Counts& counts = report.counts;
  std::string text = setting_text(report, seed) + not_tried_text(report);
  if (counts.unexamined.count > 0 && report.verdict == Verdict::kFail)
    text += fmt::format("  {}\n", unexamined_text(counts.unexamined));
  if (counts.stalls > 0)
    text += fmt::format("  {} timed out and passed when made again, as on a busy machine\n",
                        counts.stalls == 1 ? "a call" : fmt::format("{} calls", counts.stalls));
  if (!report.stopped_because.empty()) text += fmt::format("  stopped early: {}\n", report.stopped_because);
  if (counts.avoided > 0)
    text += fmt::format("  {} later cases were steered around what was found, to look for more\n",
                        with_commas(counts.avoided));
  for (const std::string& diagnosis : report.mended.value_or(Words()))
    text += fmt::format("  no longer found, so --update-baseline drops it: {}\n", printable(diagnosis));
  return report.verdict == Verdict::kPass ? text + evidence_text(report) : text;
}

std::string to_text(const KernelReport& report, std::uint64_t seed) {
  std::string text = fmt::format("{} {}: {}\n{}", word_for(report.verdict), printable(report.name),
                                 outcome_text(report), circumstances_text(report, seed));
  std::string notes;
  for (const FindingReport& finding : report.findings) {
    const std::string headline = fmt::format("  {}: {}\n", finding_label(finding), finding.diagnosis);
    // Notes and known findings are brief, so that they never bury one that fails the check.
    if (!finding.in_contract) {
      notes += headline;
    } else {
      text += "\n" + headline +
              (finding.fails_the_kernel() ? finding_text(finding) : "    " + finding.saved.command + "\n");
    }
  }
  if (!notes.empty()) text += "\n" + notes;
  return report.hunt ? text + dispatch_text(report.hunt->dispatch) : text;
}

}  // namespace fp4check::reports
