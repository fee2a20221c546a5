#include "properties/triage/triage.hpp"

#include <fmt/core.h>

#include <ranges>

#include "harness/contract/breaches.hpp"
#include "properties/shrinking/shrink.hpp"
#include "properties/triage/model_fitting.hpp"

namespace fp4check {
namespace {

constexpr std::size_t kMostFindings = 12;
constexpr std::size_t kMostModels = 64;
// In the units of Judge::work.
constexpr double kShrinkingWork = 3;
constexpr double kShrinkingWorkOfANote = 0.6;  // A kernel may have ten notes, and none of them decides anything.
constexpr double kDiagnosisWork = 2;

// Once a hang is known, experiments need not wait for the whole timeout.
Experiments experiments_on(Judge& judge, const Failure& failure, const KnownFaults& known) {
  return {judge, failure.trial.symptom == Symptom::kHang,
          [&](const Call& call) { return known.excuse_for(call, judge.contract()); }};
}

// Each experiment on a large case is a good part of the usual limit.
double stretched(double work, const Failure& failure) {
  constexpr double kElementsPerStretch = 4e8;
  return work * std::min(3.0, 1 + static_cast<double>(failure.call().problem.shape.terms()) / kElementsPerStretch);
}

// A case that was kept because it failed soon was lucky, so its replay gets many more tries.
void add_repeats(Failure& failure) {
  const std::int64_t wanted = std::max(failure.calls.repeats * 16, affordable_repeats(failure));
  failure.calls.repeats = std::min<std::int64_t>(wanted, 1 << 20);
}

Isolation strong_isolation(const Judge& judge) {
  return judge.convention().is_python ? Isolation::kNewAddresses : judge.device().affordable_isolation;
}

// The emulator proves a deadlock, while a timeout may be the machine's doing.
bool timed_out(const Trial& trial) { return trial.symptom == Symptom::kHang && !trial.observation.detection; }

// Where a tile's edge matters, the smallest case is often all tail. One more tile shows where the trouble starts.
std::optional<Shape> telling_shape(const Trigger& trigger, Shape shape) {
  const Shape smallest = shape;
  for (const SizeRule& rule : trigger.sizes) {
    if (shape.*rule.dimension.size < rule.divisor) shape.*rule.dimension.size += rule.divisor;
  }
  return shape == smallest ? std::nullopt : std::optional(shape);
}

Diagnosis diagnose_with(Judge& judge, const Failure& failure, const Trigger& trigger, const KnownFaults& known) {
  const WorkLimit limit(judge, stretched(kDiagnosisWork, failure));
  return diagnose({judge, failure, known, limit, telling_shape(trigger, failure.call().problem.shape)});
}

// A code at the end of a wide type's range shows in a wide output alone, whatever the kernel does for the others.
Trigger without_telling_output(Trigger trigger, const Diagnosis& diagnosis, const Call& call) {
  if (call.problem.formats() == Formats() || find_cause(diagnosis.causes, Cause::Kind::kMisdecoded) == nullptr)
    return trigger;
  for (const Feature* feature : trigger.features) {
    const bool is_an_output =
        feature->condition &&
        contains(std::array{Condition::Kind::kBf16Output, Condition::Kind::kF32Output}, feature->condition->kind);
    if (is_an_output && !contains(trigger.unconfirmed_settings, feature))
      trigger.unconfirmed_settings.push_back(feature);
  }
  return trigger;
}

Finding make_finding(Judge& judge, Failure failure, Diagnosis diagnosis, Trigger trigger) {
  trigger = without_telling_output(std::move(trigger), diagnosis, failure.call());
  FaultIdentity identity{diagnosis.causes, trigger.confirmed_conditions(), trigger.unconfirmed_conditions()};
  if (find_cause(diagnosis.causes, Cause::Kind::kSharedMemory))
    failure = secure_shared_poison(judge, std::move(failure));
  if (find_cause(diagnosis.causes, Cause::Kind::kChance) && failure.dependence == Dependence::kNone) {
    failure.dependence = Dependence::kChance;
    add_repeats(failure);
    identity = {diagnosis.causes};  // Which sizes passed was chance too.
  }
  // Too few shapes were tried to tell which others have the fault.
  if (judge.compiles_for_each_shape())
    diagnosis.text = fmt::format("at {}, {}", to_string(failure.call().problem.shape), diagnosis.text);
  if (!identity.conditions.empty()) diagnosis.text += fmt::format(" ({})", describe(identity.conditions));
  if (const Tuning& tuning = failure.trial.observation.tuning; tuning.choices > 1)
    diagnosis.text += "; the autotuner's configuration was " + tuning.chosen;
  std::vector<std::string_view> keys = breaches(failure.call(), judge.contract());
  return {diagnosis.property, diagnosis.text, std::move(identity), std::move(keys), std::move(failure)};
}

// Special paths hide at the listed shapes and beside them.
bool is_near_a_listed_shape(const Shape& shape, const Contract& contract) {
  return std::ranges::any_of(contract.shapes, [&shape](const Shape& listed) {
    return (listed.m == shape.m ? 1 : 0) + (listed.k == shape.k ? 1 : 0) + (listed.l == shape.l ? 1 : 0) >= 2;
  });
}

}  // namespace

bool Triage::examine(Failure seen, const History& history) {
  constexpr int kMostFaultsInOneCase = 3;
  // Shrinking may slip from one fault to another, so the case is looked at again after each examination.
  for (int round = 0;; ++round) {
    std::optional<Failure> left = without_known_faults(std::move(seen));
    if (!left) return true;
    seen = std::move(*left);
    if (round == kMostFaultsInOneCase || !can_afford(seen)) {
      unexamined_.add({1, seen.call().problem.shape});
      return true;
    }
    const Outcome outcome = investigate(seen, history, kShrinkingWork, Isolation::kNewProcess);
    if (outcome != Outcome::kFinding) return outcome != Outcome::kStall;
    if (known_.may_explain(seen.call(), seen.trial.symptom)) return true;
  }
}

void Triage::examine_once(const Failure& seen, const History& history) {
  investigate(seen, history, kShrinkingWork, Isolation::kNewProcess);
}

void Triage::examine_outside(const Failure& seen) {
  investigate(seen, no_history, kShrinkingWorkOfANote, strong_isolation(judge_));
}

std::optional<Failure> Triage::without_known_faults(Failure seen) {
  if (known_.size() == 0 && dependences_.empty()) return seen;
  const Experiments experiments(judge_, false,
                                [this](const Call& call) { return known_.excuse_for(call, judge_.contract()); });
  const Case original = known_.size() == 0 ? Case() : seen.calls;
  for (Call& call : seen.calls.calls) known_.steer(call);
  if (known_.size() > 0 && seen.calls != original) {
    if (known_.would_crash(seen.call())) return std::nullopt;
    seen.trial = judge_.run(seen.calls);
  } else if (const Excuse excuse = known_.excuse_for(seen.call(), judge_.contract())) {
    excuse(seen.trial);
  }
  if (!seen.trial.failed() || depends_on_known_state(seen)) return std::nullopt;
  return seen;
}

// The model of a fault that needs earlier calls, or chance, is that the call by itself does not always fail so.
bool Triage::depends_on_known_state(const Failure& seen) {
  constexpr int kRunsOfARace = 4;
  int runs = 0;
  for (const auto& [dependence, symptom] : dependences_) {
    if (symptom == seen.trial.symptom)
      runs = std::max(runs, dependence == Dependence::kEarlierCalls ? 1 : kRunsOfARace);
  }
  for (int run = 0; run < runs; ++run) {
    const Trial again = judge_.run(seen.call());
    if (!again.failed() || (run > 0 && again.observation.outputs != seen.trial.observation.outputs)) return true;
  }
  return false;
}

bool Triage::can_afford(const Failure& seen) {
  constexpr int kMostRepeats = 8;
  constexpr double kMostWork = 12;
  if (findings_.distinct.size() >= kMostFindings || known_.size() >= kMostModels) return false;
  if (!contains(symptoms_, seen.trial.symptom)) return true;
  const Spending& spent = budget_for(seen);
  const int share =
      &spent == &spent_on_others_ || is_near_a_listed_shape(seen.call().problem.shape, judge_.contract()) ? 2 : 1;
  const int most_repeats = known_.may_explain(seen.call(), seen.trial.symptom) ? 2 : kMostRepeats;
  return spent.repeats < share * most_repeats && spent.work < share * kMostWork;
}

Triage::Spending& Triage::budget_for(const Failure& seen) {
  return known_.is_triggered_by(seen.call()) ? spent_at_known_sizes_ : spent_on_others_;
}

Triage::Outcome Triage::investigate(const Failure& seen, const History& history, double work, Isolation fresh) {
  judge_.require_working_device();
  const double work_before = judge_.work();
  const std::size_t findings_before = findings_.distinct.size();
  Spending& spent = budget_for(seen);
  Outcome outcome = Outcome::kFinding;
  {
    const Experiments experiments = experiments_on(judge_, seen, known_);
    Failure failure = minimise(reproduce(judge_, seen, history, fresh), work, fresh);
    if (timed_out(failure.trial) && failure.dependence != Dependence::kUnknown)
      failure = confirm_hang(std::move(failure), seen, history, fresh);
    if (failure.dependence == Dependence::kUnknown) {
      outcome = account_for_one_off(failure);
    } else {
      record(failure, work);
    }
  }
  if (contains(dependences_ | std::views::keys, Dependence::kEarlierCalls))
    judge_.set_isolation(strong_isolation(judge_));
  if (outcome == Outcome::kFinding && !contains(symptoms_, seen.trial.symptom)) symptoms_.push_back(seen.trial.symptom);
  spent.work += judge_.work() - work_before;
  if (findings_.distinct.size() == findings_before) ++spent.repeats;
  return outcome;
}

Failure Triage::minimise(Failure failure, double work, Isolation fresh) {
  if (failure.dependence == Dependence::kUnknown) return failure;
  if (failure.dependence == Dependence::kEarlierCalls) judge_.set_isolation(strong_isolation(judge_));
  if (failure.dependence == Dependence::kFirstCall) judge_.set_isolation(Isolation::kNewProcess);
  // Halving a long sequence down to the calls that matter runs it several times over.
  if (failure.calls.calls.size() > 8) work += 5 * static_cast<double>(failure.trial.work) / kWorkOfASecond;
  Failure small = shrink(judge_, failure, features_, known_, WorkLimit(judge_, work));
  if (small.trial.observation.outputs.empty() && small.dependence == Dependence::kNone) return small;
  // What is saved has to fail by itself, not thanks to the experiments before it.
  if (small.dependence == Dependence::kChance) {
    add_repeats(small);
    add_repeats(failure);
  }
  Trial again = judge_.run(small.calls, fresh);
  if (again.symptom != small.trial.symptom) return failure;
  small.trial = std::move(again);
  if (small.dependence == Dependence::kEarlierCalls && small.calls.calls.size() == 1)
    small.dependence = Dependence::kNone;
  return small;
}

// A hang is narrowed down with short timeouts, which a busy machine can pass. So it has to outlast a whole one again.
Failure Triage::confirm_hang(Failure small, const Failure& seen, const History& history, Isolation fresh) {
  const Experiments patient(judge_, false, {});
  Trial again = judge_.run(small.calls, fresh);
  if (!timed_out(again)) return reproduce(judge_, seen, history, fresh);
  small.trial = std::move(again);
  return small;
}

Triage::Outcome Triage::account_for_one_off(const Failure& failure) {
  constexpr int kMostStalls = 2;  // More than this may well be a rare deadlock.
  const Unexamined this_one{1, failure.call().problem.shape};
  const bool in_contract = breaches(failure.call(), judge_.contract()).empty();
  if (timed_out(failure.trial)) {
    if (in_contract && ++stalls_ > kMostStalls) unexamined_.add(this_one);
    return Outcome::kStall;
  }
  // What a known fault reads from stray memory, or leaves behind, need not come again. But nothing shows that it did
  // so.
  const bool may_be_known = std::ranges::any_of(findings_.distinct, [](const Finding& finding) {
    return finding.in_contract() && finding.property != "equivalence";
  });
  if (in_contract && may_be_known) {
    unexamined_.add(this_one);
  } else {
    record(failure, 0);
  }
  return Outcome::kSeenOnce;
}

void Triage::record(const Failure& failure, double work) {
  Trigger trigger{failure.trial.symptom};
  if (failure.dependence == Dependence::kNone)
    trigger = learn_trigger(judge_, failure.call(), trigger.symptom, features_, known_, WorkLimit(judge_, work / 2));
  const Diagnosis diagnosis = diagnose_with(judge_, failure, trigger, known_);
  Finding finding = make_finding(judge_, failure, diagnosis, trigger);
  const Dependence dependence = finding.failure.dependence;

  std::optional<KnownFault> fault;
  if (finding.in_contract() && dependence == Dependence::kNone) {
    // Its case may have shrunk to zeros in shared memory, but most calls will find a poison there.
    if (find_cause(diagnosis.causes, Cause::Kind::kSharedMemory))
      trigger.probes.push_back(&*std::ranges::find(features_, kSharedMemoryPoison, &Feature::text));
    fault = fit_model(judge_, failure, diagnosis, trigger, known_);
    finding.identity.model = fault->model.kind;
  }
  judge_.require_working_device();
  if (finding.in_contract() && dependence != Dependence::kNone) dependences_.emplace_back(dependence, trigger.symptom);

  const std::size_t count_before = findings_.distinct.size();
  const std::size_t index = findings_.add(std::move(finding));

  if (!fault) return;
  if (index == count_before) first_triggers_.emplace_back(index, trigger);
  fault->finding = index;
  known_.add(std::move(*fault));
}

void Triage::revise_diagnoses() {
  for (const auto& [index, trigger] : first_triggers_) {
    Finding& finding = findings_.distinct[index];
    const bool went_wider = telling_shape(trigger, finding.failure.call().problem.shape).has_value();
    if (!went_wider || index == first_triggers_.back().first || trigger.symptom != Symptom::kWrongOutput) continue;
    const KnownFaults others = known_.without_finding(index);
    const Experiments experiments = experiments_on(judge_, finding.failure, others);
    const FaultModel::Kind model = finding.identity.model;
    finding = make_finding(judge_, finding.failure, diagnose_with(judge_, finding.failure, trigger, others), trigger);
    finding.identity.model = model;
  }
}

std::optional<Finding> describe_failure(Judge& judge, Failure failure) {
  judge.require_working_device();
  if (timed_out(failure.trial)) {
    failure.trial = judge.run(failure.calls, Isolation::kNewProcess);
    if (!failure.trial.failed()) return std::nullopt;
  }
  const KnownFaults none;
  const Experiments experiments = experiments_on(judge, failure, none);
  if (failure.calls.repeats > 1) failure.dependence = Dependence::kChance;
  if (failure.trial.call > 0) {
    failure.dependence = Dependence::kEarlierCalls;
    judge.set_isolation(strong_isolation(judge));
  }
  if (failure.dependence == Dependence::kNone && !timed_out(failure.trial))
    failure = reproduce(judge, failure, no_history);
  const std::vector<Feature> features = all_features(judge.contract());
  Trigger trigger;
  if (failure.dependence == Dependence::kNone)
    trigger =
        learn_trigger(judge, failure.call(), failure.trial.symptom, features, none, WorkLimit(judge, kDiagnosisWork));
  Diagnosis diagnosis = diagnose_with(judge, failure, trigger, none);
  judge.require_working_device();
  return make_finding(judge, std::move(failure), std::move(diagnosis), trigger);
}

}  // namespace fp4check
