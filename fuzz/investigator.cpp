#include "fuzz/investigator.hpp"

namespace fp4check::fuzz {

void Investigator::examine(Failure seen, const History& history, std::optional<std::size_t> replayed) {
  const Stopwatch stopwatch;
  const bool has_time = can_afford_known_faults() || replayed;
  const KnownFaults& known = triage_.known();
  const std::size_t known_before = known.size();
  Call steered = seen.call();
  const bool looks_known = known.steer(steered) || known.explains(steered, seen.trial.symptom);
  if (looks_known && has_time) {
    Triage afresh(lab_);
    afresh.examine_once(seen, history);
    for (const Finding& finding : afresh.findings()) report(finding, replayed, true);
  }
  if (has_time) triage_.renew_budget();
  const std::size_t found_before = triage_.findings().size();
  triage_.examine(std::move(seen), history);
  for (const Finding& finding : std::span(triage_.findings()).subspan(found_before)) report(finding, replayed, false);
  if (known.size() != known_before) known_ = std::make_shared<const KnownFaults>(known);
  seconds_lost_ += stopwatch.seconds();
}

void Investigator::report(const Finding& finding, std::optional<std::size_t> replayed, bool doubtful) {
  // A signal that ends a cluster's job reaches the worker too, and that is no crash.
  if (finding.failure.dependence != Dependence::kUnknown || !ledger_.was_interrupted())
    ledger_.add(finding, replayed, doubtful);
}

}  // namespace fp4check::fuzz
