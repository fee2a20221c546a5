#include "properties/shrinking/shrink.hpp"

#include <cmath>

#include "harness/contract/breaches.hpp"
#include "properties/cases/placements.hpp"
#include "properties/cases/recipe.hpp"
#include "properties/shrinking/shrinker.hpp"

namespace fp4check {
namespace {

void drop_earlier_calls(Shrinker& shrinker) {
  for (auto count = std::ssize(shrinker.best().calls.calls) - 1; count >= 1; count /= 2) {
    for (std::ptrdiff_t first = 0; first + count < std::ssize(shrinker.best().calls.calls);) {
      Case shorter = shrinker.best().calls;
      shorter.calls.erase(shorter.calls.begin() + first, shorter.calls.begin() + first + count);
      if (!shrinker.attempt(std::move(shorter))) first += count;
    }
  }
}

// Takes away as many of the features as it can, in as few failing runs as it can: those may each cost a worker.
void remove_features(Shrinker& shrinker, std::span<const Feature* const> features) {
  std::vector<const Feature*> present;
  std::ranges::copy_if(features, std::back_inserter(present),
                       [&](const Feature* feature) { return feature->holds(shrinker.call()); });
  const auto remove_all = [&present](Call& call) {
    for (const Feature* feature : present) feature->remove(call);
  };
  if (present.empty() || shrinker.attempt(remove_all) || present.size() == 1) return;
  remove_features(shrinker, std::span(present).first(present.size() / 2));
  remove_features(shrinker, std::span(present).subspan(present.size() / 2));
}

// Tries the values in order, as far as the one that the call has.
template <typename Value>
void simplify(Shrinker& shrinker, Role role, Value TensorPlacement::* member,
              std::initializer_list<Value> plainest_first) {
  for (const Value value : plainest_first) {
    if (shrinker.call().placement[role].*member == value) return;
    if (shrinker.attempt([&](Call& call) { call.placement[role].*member = value; })) return;
  }
}

void simplify_tensor(Shrinker& shrinker, Role role) {
  const TensorPlacement tensor = shrinker.call().placement[role];
  if (tensor.far_axis) simplify(shrinker, role, &TensorPlacement::far_bits, {31, 32, 33});
  if (tensor.step > 1) simplify<std::int64_t>(shrinker, role, &TensorPlacement::step, {2});
  if (tensor.row_gap > 0) simplify<std::int64_t>(shrinker, role, &TensorPlacement::row_gap, {1});
  if (tensor.batch_gap > 0) simplify<std::int64_t>(shrinker, role, &TensorPlacement::batch_gap, {1});
  if (tensor.poison != Poison::kZero && role != Role::kC)
    simplify(shrinker, role, &TensorPlacement::poison, {Poison::kLarge, Poison::kNan});
  if (tensor.guard == Guard::kNone && tensor.alignment < kRoomyAlignment) {
    simplify<std::int64_t>(shrinker, role, &TensorPlacement::alignment, {128, 64, 32, 16, 8, 4, 2});
  }
}

// Settings that change nothing at this shape, which no run is needed to drop.
void drop_idle_settings(Call& call, const Contract& contract) {
  const Placement plain = plain_placement(contract);
  for (const Role role : kRoles) {
    TensorPlacement& tensor = call.placement[role];
    const Extents extents = extents_of(role, call.problem, call.placement);
    if (!is_far(tensor, extents)) tensor.far_axis.reset();
    if (!tensor.far_axis) tensor.far_bits = 0;
    if (tensor.guard == Guard::kBefore) tensor.alignment = plain[role].alignment;
    if (layout_kinds(tensor).front() == LayoutKind::kDense) tensor.stride_alignment = plain[role].stride_alignment;
  }
}

bool expects_infinity(const Case& sequence, const Trial& trial) {
  const OutputType type = sequence.calls[trial.call].problem.output;
  return !trial.wrong.empty() && std::isinf(decode(trial.allowances[trial.wrong.front()].answer, type));
}

bool has_one_shape(const Case& sequence) {
  return std::ranges::all_of(sequence.calls, [&](const Call& call) {
    return call.problem.shape == sequence.calls.front().problem.shape &&
           call.placement == sequence.calls.front().placement;
  });
}

}  // namespace

Shrinker::Shrinker(Judge& judge, Failure failure, const KnownFaults& known, const WorkLimit& limit)
    : judge_(judge),
      known_(known),
      limit_(limit),
      best_(std::move(failure)),
      breaches_(breaches(best_.call(), judge.contract())),
      began_explained_(known.may_explain(best_.call(), best_.trial.symptom)) {}

bool Shrinker::attempt(const Edit& edit) {
  if (out_of_work()) return false;
  Case candidate = best_.calls;
  for (std::size_t i = 0; i < candidate.calls.size(); ++i) {
    if (focus_ && i != *focus_) continue;
    Call& call = candidate.calls[i];
    edit(call);
    match_broadcasts(call);
    known_.steer(call);
    drop_idle_settings(call, contract());
  }
  return candidate != best_.calls && attempt(std::move(candidate));
}

bool Shrinker::attempt(Case candidate) {
  if (out_of_work()) return false;
  const Symptom symptom = best_.trial.symptom;
  const auto is_fair = [&](const Call& call) {
    const std::vector<std::string_view> keys = breaches(call, contract());
    return keys == breaches_ || (keys.empty() && &call != &candidate.calls.back());
  };
  if (!std::ranges::all_of(candidate.calls, is_fair)) return false;
  if (!began_explained_ && known_.may_explain(candidate.calls.back(), symptom)) return false;
  const auto is_affordable = [this](const Call& call) {
    return judge_.affords(call.problem.shape, call.problem.formats());
  };
  if (!std::ranges::all_of(candidate.calls, is_affordable)) return false;
  Trial trial = judge_.run(candidate);
  if (trial.symptom != symptom || trial.call + 1 != candidate.calls.size()) return false;
  // An answer past the output's range says little, and passes for an overflow in the kernel.
  if (expects_infinity(candidate, trial) && !expects_infinity(best_.calls, best_.trial)) return false;
  best_.calls = std::move(candidate);
  best_.trial = std::move(trial);
  ++successes_;
  return true;
}

void shrink_settings(Shrinker& shrinker, const std::vector<Feature>& features) {
  std::vector<const Feature*> settings;
  for (const Feature& feature : features) {
    if (feature.kind != Feature::Kind::kValues) settings.push_back(&feature);
  }
  const Placement plain = plain_placement(shrinker.contract());
  shrinker.attempt([&plain](Call& call) { call.placement = plain; });
  // Twice, since a tensor's alignment becomes a feature only once its guard is gone.
  remove_features(shrinker, settings);
  remove_features(shrinker, settings);
  for (const Role role : kRoles) simplify_tensor(shrinker, role);
  for (const float alpha : {1.0F, 2.0F, 0.5F, -1.0F, 3.0F}) {
    if (shrinker.call().problem.alpha == alpha || shrinker.attempt([alpha](Call& call) { call.problem.alpha = alpha; }))
      break;
  }
}

Failure shrink(Judge& judge, Failure failure, const std::vector<Feature>& features, const KnownFaults& known,
               const WorkLimit& limit) {
  constexpr int kMostRounds = 4;
  Shrinker shrinker(judge, std::move(failure), known, limit);
  drop_earlier_calls(shrinker);
  const std::size_t calls = shrinker.best().calls.calls.size();
  const bool together = has_one_shape(shrinker.best().calls);
  std::int64_t before = -1;
  for (int round = 0; round < kMostRounds && shrinker.successes() != before; ++round) {
    before = shrinker.successes();
    for (std::size_t pass = 0; pass < (together ? 1 : calls); ++pass) {
      shrinker.focus_on(together ? std::nullopt : std::optional(calls - 1 - pass));
      // Plainer values would hide which call an old one came from, and would make luck scarcer.
      const Dependence dependence = shrinker.best().dependence;
      const bool with_values = dependence == Dependence::kNone || dependence == Dependence::kFirstCall;
      shrink_settings(shrinker, features);
      try_smallest_shapes(shrinker);
      // A large case that stays large leaves time for little, and its values tell more than its exact edge does.
      if (with_values && is_costly(shrinker.call())) shrink_values(shrinker);
      shrink_shape(shrinker);
      if (with_values) shrink_values(shrinker);
    }
  }
  return shrinker.best();
}

}  // namespace fp4check
