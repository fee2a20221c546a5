#include "fuzz/ledger.hpp"

namespace fp4check::fuzz {

void Ledger::add(const Counts& counts, const Dispatch& dispatch, const std::vector<Mark>& marks) {
  const std::scoped_lock lock(mutex_);
  counts_.result.add(counts);
  counts_.dispatch.merge(dispatch);
  for (const Mark mark : marks) marks_.insert(mark);
  counts_.marks = marks_.size();
}

void Ledger::add(const Finding& finding, std::optional<std::size_t> replayed, bool doubtful) {
  constexpr std::size_t kMostFindings = 32;
  const std::scoped_lock lock(mutex_);
  const auto is_alike = [&finding](const Finding& other) {
    return share_a_cause(other.identity.causes, finding.identity.causes) ||
           other.identity.conditions == finding.identity.conditions;
  };
  if (doubtful &&
      (finding.failure.dependence == Dependence::kUnknown || std::ranges::any_of(findings_.distinct, is_alike)))
    return;
  const std::size_t count = findings_.distinct.size();
  if (count == kMostFindings) {
    counts_.result.unexamined.add({1, finding.failure.call().problem.shape});
  } else if (findings_.add(finding) == count) {
    listener_(finding, replayed);
  }
}

Summary Ledger::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

Summary Ledger::summary() const {
  const std::scoped_lock lock(mutex_);
  Summary summary = counts_;
  summary.result.findings = findings_.distinct;
  summary.result.variants = findings_.variants;
  if (interrupted_) summary.result.stopped_because = "it was interrupted";
  return summary;
}

std::size_t Ledger::finding_count() const {
  const std::scoped_lock lock(mutex_);
  return findings_.distinct.size();
}

void Ledger::stop(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (!stopped_.exchange(true)) counts_.result.stopped_because = reason;
}

}  // namespace fp4check::fuzz
