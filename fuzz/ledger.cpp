#include "fuzz/ledger.hpp"

namespace fp4check::fuzz {

void Ledger::add(const CheckResult& counts, const Dispatch& dispatch, const std::vector<Mark>& marks) {
  const std::scoped_lock lock(mutex_);
  CheckResult& result = counts_.result;
  for (const auto count : {&CheckResult::cases, &CheckResult::inconclusive, &CheckResult::avoided,
                           &CheckResult::replayed, &CheckResult::still_failing, &CheckResult::skipped})
    result.*count += counts.*count;
  for (const Shape& shape : counts.shapes_left_out) result.leave_out(shape);
  result.coverage.merge(counts.coverage);
  counts_.dispatch.merge(dispatch);
  for (const Mark mark : marks) marks_.insert(mark);
  counts_.marks = marks_.size();
}

void Ledger::add(const Finding& finding, std::optional<std::size_t> replayed, bool doubtful) {
  constexpr std::size_t kMostFindings = 32;
  const std::scoped_lock lock(mutex_);
  const auto is_twin = [&](const Finding& other) {
    // What a known fault reads from stray memory need not come again.
    return share_a_cause(other.causes, finding.causes) || finding.failure.dependence == Dependence::kUnknown ||
           (doubtful && other.conditions == finding.conditions);
  };
  if (findings_.size() == kMostFindings || std::ranges::any_of(findings_, is_twin)) return;
  findings_.push_back(finding);
  listener_(finding, replayed);
}

Summary Ledger::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

Summary Ledger::summary() const {
  const std::scoped_lock lock(mutex_);
  Summary summary = counts_;
  summary.result.findings = findings_;
  if (interrupted_) summary.result.stopped_because = "it was interrupted";
  return summary;
}

std::size_t Ledger::finding_count() const {
  const std::scoped_lock lock(mutex_);
  return findings_.size();
}

void Ledger::stop(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!stopped_.exchange(true)) counts_.result.stopped_because = reason;
}

}  // namespace fp4check::fuzz
