#include "properties/run_loop.hpp"

#include <ranges>

namespace fp4check {
namespace {

// A kernel that writes zeros passes where every answer is zero.
bool shows_a_sum(const PreparedCall& call) {
  return std::ranges::any_of(call.limits, &RmsLimit::rules_out_zeros) ||
         std::ranges::any_of(call.allowances, [](const Allowance& allowance) {
           return allowance.evidence != Evidence::kNone && !allowance.accepts(0);
         });
}

}  // namespace

RunLoop::RunLoop(Judge& judge, Examiner examine, std::vector<Shape> named)
    : judge_(judge), examine_(std::move(examine)), named_(std::move(named)) {
  std::ranges::sort(named_);
}

std::optional<Symptom> RunLoop::run(PreparedCase prepared, Isolation isolation, const Observer& observe) {
  if (prepared.steered || prepared.would_crash) ++counts_.avoided;
  if (prepared.would_crash) return std::nullopt;
  const double work_before = judge_.work();
  Trial trial = judge_.run(prepared.prepared, prepared.calls.repeats, isolation);
  emulator_work_ += trial.work;
  if (is_fatal(trial.symptom)) work_lost_ += judge_.work() - work_before;
  count(prepared, trial);
  if (observe) observe(prepared, trial);

  const Symptom symptom = trial.symptom;
  if (!trial.failed()) {
    recent_.add(std::move(prepared.calls));
    if (trial.was_given_up()) recent_.clear();  // Its worker is gone.
    return symptom;
  }
  prepared.calls.repeats = 1;  // Reproducing finds out anew how many it takes.
  const bool was_real = examine_({std::move(prepared.calls), std::move(trial)}, recent_.history());
  recent_.clear();
  if (!was_real) ++counts_.stalls;
  return was_real ? symptom : Symptom::kNone;
}

Symptom RunLoop::replay(const Case& saved, int threads) {
  judge_.set_unhurried(true);
  const Symptom symptom = *run(prepare_case(judge_, saved, {}, threads), Isolation::kNewProcess);
  judge_.set_unhurried(false);
  ++counts_.replayed;
  if (symptom != Symptom::kNone) ++counts_.still_failing;
  return symptom;
}

void RunLoop::count(const PreparedCase& prepared, const Trial& trial) {
  counts_.tunings = std::max(counts_.tunings, trial.observation.tuning.choices);
  if (trial.was_given_up()) {
    counts_.leave_out(prepared.prepared[trial.call].image.shape);
    return;
  }
  const bool passed = !trial.failed() && !trial.was_excused;
  if (passed && trial.observation.shared.bytes > counts_.most_shared.bytes && !prepared.calls.calls.back().spread) {
    counts_.most_shared = trial.observation.shared;
    counts_.hungriest = {{prepared.calls.calls.back()}};
  }
  bool each_has_outputs = true;
  for (std::size_t i = 0; i < prepared.prepared.size(); ++i) {
    const PreparedCall& call = prepared.prepared[i];
    const bool has_outputs =
        !call.image.spread || std::ranges::any_of(std::views::iota(0, static_cast<int>(call.allowances.size())),
                                                  [&trial](int index) { return trial.has_judged(index); });
    const bool is_judged = (call.is_evidence && has_outputs) || (!passed && i == trial.call);
    const std::int64_t calls = trial.lap + (i <= trial.call ? 1 : 0);
    std::int64_t& unjudged = has_outputs ? counts_.inconclusive : counts_.skipped_large;
    (is_judged ? counts_.cases : unjudged) += calls;
    each_has_outputs = each_has_outputs && has_outputs;
    if (is_judged && call.image.spread) counts_.large += calls;
    if (is_judged && calls > 0 && std::ranges::binary_search(named_, call.image.shape))
      counts_.judged_shapes[call.image.shape] |= passed && !prepared.steered && shows_a_sum(call);
    counts_.has_passed = counts_.has_passed || (passed && has_outputs && shows_a_sum(call));
  }
  if (passed && each_has_outputs) counts_.coverage.merge(prepared.coverage);
}

}  // namespace fp4check
