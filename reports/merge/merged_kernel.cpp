#include "reports/merge/merged_kernel.hpp"

namespace fp4check::reports {
namespace {

void keep_first(std::string& own, const std::string& other) {
  if (own.empty()) own = other;
}

// The same words count as a shared cause too.
Causes causes_and_words(const FindingReport& finding) {
  Words tokens = finding.causes;
  tokens.push_back(finding.property + finding.diagnosis);
  return from_tokens(tokens);
}

// A note, or a finding that a baseline knows, must not stand in for one that fails the run.
void add_finding(std::vector<FindingReport>& findings, const FindingReport& finding) {
  const auto is_same = [&finding](const FindingReport& listed) {
    return listed.in_contract == finding.in_contract && listed.saved.is_known == finding.saved.is_known &&
           share_a_cause(causes_and_words(listed), causes_and_words(finding));
  };
  if (std::ranges::none_of(findings, is_same)) findings.push_back(finding);
}

void add_omission(std::vector<OmissionReport>& omissions, const OmissionReport& omission) {
  for (OmissionReport& listed : omissions) {
    if (listed.kind != omission.kind || listed.name != omission.name || listed.reason != omission.reason) continue;
    listed.is_required |= omission.is_required;
    return;
  }
  omissions.push_back(omission);
}

void add_hunt(HuntReport& own, const HuntReport& hunt) {
  own.shards.insert(hunt.shards.begin(), hunt.shards.end());
  own.shard_count = std::max(own.shard_count, hunt.shard_count);
  own.coverage = std::max(own.coverage, hunt.coverage);
  own.dispatch.merge(hunt.dispatch);
}

}  // namespace

// A run that did not get as far as a contract belongs with the others of its name.
bool MergedKernel::takes(const KernelReport& kernel) const {
  return joined.name == kernel.name &&
         (joined.contract.empty() || kernel.contract.empty() ||
          (joined.device.kind == kernel.device.kind && joined.contract == kernel.contract));
}

void MergedKernel::add(const KernelReport& kernel) {
  if (reports + unreported == 0) joined = {.name = kernel.name, .lowered = kernel.lowered};
  keep_first(joined.device.kind, kernel.device.kind);
  keep_first(joined.device.name, kernel.device.name);
  keep_first(joined.device.driver, kernel.device.driver);
  keep_first(joined.contract, kernel.contract);
  keep_first(joined.sanitizer, kernel.sanitizer);

  if (kernel.verdict > joined.verdict && !kernel.reason.empty()) joined.reason = kernel.reason;
  keep_first(joined.reason, kernel.reason);
  joined.verdict = std::max(joined.verdict, kernel.verdict);

  joined.seconds += kernel.seconds;
  joined.counts.cases += kernel.counts.cases;
  joined.counts.skipped += kernel.counts.skipped;
  for (const Shape& shape : kernel.counts.shapes_left_out) {
    if (!contains(joined.counts.shapes_left_out, shape)) joined.counts.shapes_left_out.push_back(shape);
  }
  for (const FindingReport& finding : kernel.findings) add_finding(joined.findings, finding);
  for (const OmissionReport& omission : kernel.not_tried) add_omission(joined.not_tried, omission);
  if (kernel.hunt) add_hunt(joined.hunt ? *joined.hunt : joined.hunt.emplace(), *kernel.hunt);
}

}  // namespace fp4check::reports
