#include "fuzz/investigator.hpp"

namespace fp4check::fuzz {

bool Investigator::examine(Failure seen, const History& history, std::optional<std::size_t> replayed,
                           bool has_work_to_spare) {
  const double work_before = judge_.work();
  has_work_to_spare |= replayed.has_value();
  const KnownFaults& known = triage_.known();
  const std::size_t known_before = known.size();
  Call steered = seen.call();
  const bool looks_known = known.steer(steered) || known.would_crash(steered);
  if (looks_known && has_work_to_spare) {
    Triage afresh(judge_);
    afresh.examine_once(seen, history);
    report(afresh.findings().distinct, replayed, true);
  }
  if (has_work_to_spare) triage_.renew_budget();

  const Findings& found = triage_.findings();
  const std::size_t distinct_before = found.distinct.size();
  const std::size_t variants_before = found.variants.size();
  const bool was_real = triage_.examine(std::move(seen), history);
  report(std::span(found.distinct).subspan(distinct_before), replayed, false);
  report(std::span(found.variants).subspan(variants_before), replayed, false);
  if (known.size() != known_before) known_ = std::make_shared<const KnownFaults>(known);
  work_spent_ += judge_.work() - work_before;
  return was_real;
}

void Investigator::report(std::span<const Finding> findings, std::optional<std::size_t> replayed, bool doubtful) {
  for (const Finding& finding : findings) {
    // A signal that ends a cluster's job reaches the worker too, and that is no crash.
    if (finding.failure.dependence != Dependence::kUnknown || !ledger_.was_interrupted())
      ledger_.add(finding, replayed, doubtful);
  }
}

}  // namespace fp4check::fuzz
