#include "properties/triage/model_fitting.hpp"

#include <cmath>

namespace fp4check {
namespace {

bool is_a_value(const Feature* feature) { return feature->kind == Feature::Kind::kValues; }

Trigger for_any_values(Trigger trigger) {
  std::erase_if(trigger.features, is_a_value);
  return trigger;
}

// A model of the arithmetic tells its own failures from others at any size, so it needs no size that may have been
// luck.
Trigger under_confirmed_conditions(Trigger trigger) {
  std::erase_if(trigger.features, [](const Feature* feature) { return !feature->condition; });
  for (SizeRule& rule : trigger.sizes) {
    if (!rule.least_is_confirmed) rule.least = 1, rule.below = 0;
    if (!rule.divisor_is_confirmed) rule.divisor = 0;
  }
  return trigger;
}

class ModelFitter {
 public:
  ModelFitter(Judge& judge, const Failure& minimal, Trigger trigger, const KnownFaults& known)
      : judge_(judge), minimal_(minimal), trigger_(std::move(trigger)), known_(known) {}

  // An over-read is given slack, and a race that lockstep hides is let pass, so that the values can still be judged.
  KnownFault for_ending(const Causes& causes) const {
    if (ends_in_lockstep()) return {trigger_, {FaultModel::Kind::kLockstep}};
    if (std::optional<KnownFault> fault = with_slack()) {
      // What is summed past the end of one row is the next row or a gap, unless b is zero there.
      if (find_cause(causes, Cause::Kind::kOverrun) != nullptr) fault->model.kind = FaultModel::Kind::kOneBatch;
      return *fault;
    }
    if (!trigger_.features.empty()) return {trigger_, {FaultModel::Kind::kWithoutFeatures}};
    return {trigger_, {.kind = FaultModel::Kind::kSameEnding, .ending = ending_signature(minimal_.trial)}};
  }

  KnownFault for_wrong_outputs(const Causes& causes) const {
    const bool reads_poison = find_cause(causes, Cause::Kind::kSharedMemory) != nullptr;
    const std::vector<Failure> witnesses = find_witnesses();
    KnownFault best{trigger_};
    std::ptrdiff_t best_count = -1;
    for (const KnownFault& candidate : candidates()) {
      if (best_count == std::ssize(witnesses)) break;
      if ((reads_poison && candidate.model.probes.empty()) || !accounts_for(candidate, minimal_)) continue;
      const std::ptrdiff_t count =
          std::ranges::count_if(witnesses, [&](const Failure& witness) { return accounts_for(candidate, witness); });
      // Where the fault needs special values, one case fits several models by chance.
      const bool is_shown = count >= 2 || candidate.model.kind == FaultModel::Kind::kWithoutFeatures ||
                            std::ranges::none_of(trigger_.features, is_a_value);
      if (count <= best_count || !is_shown) continue;
      best = candidate;
      best_count = count;
    }
    return best;
  }

 private:
  // Wide enough to have whole tiles before each tail: along all axes, and along each alone in case another fault lies
  // there.
  std::vector<Shape> witness_shapes() const {
    constexpr std::int64_t kMostElements = 1 << 22;
    std::vector<Shape> shapes{minimal_.call().problem.shape};
    if (judge_.compiles_for_each_shape()) return shapes;
    for (const SizeRule& rule : trigger_.sizes) {
      const std::int64_t step = rule.dimension.size == &Shape::k ? 3 * minimal_.call().problem.block_size() : 2;
      const auto widened = [&](Shape shape) {
        Shape wider = shape;
        wider.*rule.dimension.size += round_up(rule.divisor == 0 ? step : 2 * rule.divisor, rule.dimension.multiple);
        return rule.holds(wider) && judge_.contract().allows(wider) && wider.terms() <= kMostElements ? wider : shape;
      };
      shapes.front() = widened(shapes.front());
      shapes.push_back(widened(minimal_.call().problem.shape));
    }
    return shapes;
  }

  std::vector<Failure> find_witnesses() const {
    constexpr std::size_t kMostWitnesses = 24;
    constexpr std::array kWitnessPatterns{Pattern::kComb, Pattern::kDense, Pattern::kOneHot};
    const std::vector<Shape> shapes = witness_shapes();
    const WorkLimit limit(judge_, 0.3);
    std::vector<Failure> witnesses;
    for (std::size_t seed = 0; seed < kMostWitnesses && (seed < 2 || !limit.is_reached()); ++seed) {
      Call call = with_new_values(minimal_.call(), shapes[seed % shapes.size()], kWitnessPatterns[seed % 3], seed,
                                  judge_.contract(), known_);
      if (known_.would_crash(call)) continue;
      Trial trial = judge_.run(call);
      if (trial.symptom == Symptom::kWrongOutput) witnesses.push_back({{{std::move(call)}}, std::move(trial)});
    }
    return witnesses;
  }

  std::vector<KnownFault> candidates() const {
    using enum FaultModel::Kind;
    const Trigger general = for_any_values(trigger_);
    const auto has_tail = [this](std::int64_t Shape::* size) {
      return std::ranges::any_of(trigger_.sizes, [size](const SizeRule& rule) {
        return rule.dimension.size == size && !rule.holds_for_all();
      });
    };
    const OutputType type = minimal_.call().problem.output;
    const std::int64_t index = minimal_.trial.wrong.front();
    const double got = decode(minimal_.trial.observation.outputs[index], type);
    const double answer = decode(minimal_.trial.allowances[index].answer, type);

    std::vector<KnownFault> faults;
    for (const FaultModel& model : {FaultModel{kUnwritten}, {kFactor, got / answer}, {kOffset, got - answer}}) {
      if (!std::isfinite(model.number)) continue;
      if (model.is_slight_factor()) {
        faults.push_back({general, model});
        std::erase_if(faults.back().trigger.features, [](const Feature* feature) {
          return feature->condition && feature->condition->kind == Condition::Kind::kF32Output;
        });
      }
      faults.push_back({general, {model.kind, model.number, true}});
      faults.push_back({general, model});
    }
    if (has_tail(&Shape::m) || has_tail(&Shape::l) || has_tail(&Shape::n))
      faults.push_back({general, {kTailOutputs, 0, true}});
    // Some rules hold only for values as they were drawn. Any repair would switch them off, and so seem to work.
    if (minimal_.trial.allowances[index].rule != Rule::kAccumulator) return faults;
    if (has_tail(&Shape::k)) faults.push_back({general, {kZeroTail}});
    if (!trigger_.features.empty()) faults.push_back({trigger_, {kWithoutFeatures}});
    // A tail that is not loaded is often multiplied all the same, and then its poison shows whatever the values are.
    if (!trigger_.probes.empty()) {
      if (has_tail(&Shape::k)) faults.push_back({general, {.kind = kZeroTail, .probes = trigger_.probes}});
      faults.push_back({trigger_, {.kind = kWithoutFeatures, .probes = trigger_.probes}});
    }
    for (const auto kind : {kEqualColumns, kEqualTokens, kEqualRows, kEqualBatches, kOneBatch})
      faults.push_back({general, {kind}});
    return faults;
  }

  bool accounts_for(const KnownFault& fault, const Failure& failure) const {
    if (fault.model.repairs()) {
      Call call = failure.call();
      return fault.repair(call) && call != failure.call() && !judge_.run(call).failed();
    }
    KnownFaults alone;
    alone.add(fault);
    Trial trial = failure.trial;
    if (const Excuse excuse = alone.excuse_for(failure.call(), judge_.contract())) excuse(trial);
    return !trial.failed();
  }

  bool ends_in_lockstep() const {
    const std::optional<Detection>& detection = minimal_.trial.observation.detection;
    Call call = minimal_.call();
    if (!detection || detection->property != "state" || std::exchange(call.placement.is_in_lockstep, true))
      return false;
    return !is_fatal(judge_.run(call).symptom);
  }

  // Slack for those inputs that crash the call when they alone have a guard page.
  std::optional<KnownFault> with_slack() const {
    if (trigger_.symptom != Symptom::kCrash) return std::nullopt;
    const auto is_guarded = [this](Role role) { return minimal_.call().placement[role].guard != Guard::kNone; };
    const auto guarded = std::ranges::find_if(kInputRoles, is_guarded);
    if (guarded == kInputRoles.end() && !judge_.device().has_exact_bounds) return std::nullopt;
    Call roomy = minimal_.call();
    for (const Role role : kInputRoles) {
      roomy.placement[role].guard = Guard::kNone;
      roomy.placement[role].has_slack = true;
    }
    if (is_fatal(judge_.run(roomy).symptom)) return std::nullopt;

    KnownFault fault{trigger_, {FaultModel::Kind::kSlack}};
    std::erase_if(fault.trigger.features, [](const Feature* feature) { return !feature->condition; });
    for (const Role role : input_roles(roomy.problem.formats())) {
      Call tight = roomy;
      tight.placement[role] = minimal_.call().placement[role];
      if (guarded != kInputRoles.end() && !tight.placement[role].has_slack) {
        tight.placement[role].guard = minimal_.call().placement[*guarded].guard;
        tight.placement[role].alignment = judge_.contract().alignment;
      }
      if (is_guarded(role) || is_fatal(judge_.run(tight).symptom)) fault.model.roles.push_back(role);
    }
    return fault.model.roles.empty() ? std::nullopt : std::optional(fault);
  }

  Judge& judge_;
  const Failure& minimal_;
  Trigger trigger_;
  const KnownFaults& known_;
};

}  // namespace

KnownFault fit_model(Judge& judge, const Failure& minimal, const Diagnosis& diagnosis, Trigger trigger,
                     const KnownFaults& known) {
  if (minimal.trial.symptom != Symptom::kWrongOutput)
    return ModelFitter(judge, minimal, std::move(trigger), known).for_ending(diagnosis.causes);
  if (diagnosis.model) return {under_confirmed_conditions(std::move(trigger)), *diagnosis.model};
  return ModelFitter(judge, minimal, std::move(trigger), known).for_wrong_outputs(diagnosis.causes);
}

}  // namespace fp4check
