#include "properties/shrinking/features.hpp"

#include <fmt/core.h>

#include "properties/cases/placements.hpp"

namespace fp4check {
namespace {

using Setting = Condition::Kind;

// How to see a feature in a call, and how to take it away.
struct FeatureTest {
  std::function<bool(const Call&)> holds;
  std::function<void(Call&)> remove;
};

// `field` gives a reference into a call.
template <typename Field, typename Value>
FeatureTest equal_to(Field field, Value value, Value plain) {
  return {[=](const Call& call) { return field(call) == value; }, [=](Call& call) { field(call) = plain; }};
}

template <typename Field, typename Value>
FeatureTest other_than(Field field, Value plain) {
  return {[=](const Call& call) { return field(call) != plain; }, [=](Call& call) { field(call) = plain; }};
}

Feature probe_feature(std::optional<Role> role, std::string text, const FeatureTest& test) {
  return {Feature::Kind::kProbe, role, std::move(text), test.holds, test.remove};
}

Feature setting_feature(Setting setting, std::optional<Role> role, const FeatureTest& test) {
  const Condition condition{setting, role ? subject_of(*role) : Condition::Subject::kCall};
  return {Feature::Kind::kSetting, role, describe(condition), test.holds, test.remove, condition};
}

void add_call_features(std::vector<Feature>& features, OutputType plain_output) {
  const auto launch = [](auto& call) -> auto& { return call.launch; };
  const auto output = [](auto& call) -> auto& { return call.problem.output; };
  const auto alpha = [](auto& call) -> auto& { return call.problem.alpha; };
  for (const auto& [kind, setting] : {std::pair(Launch::kOwnStream, Setting::kOwnStream),
                                      {Launch::kLateInputs, Setting::kLateInputs},
                                      {Launch::kGraph, Setting::kGraph},
                                      {Launch::kReplay, Setting::kGraph},
                                      {Launch::kOverlapped, Setting::kOverlapped}})
    features.push_back(setting_feature(setting, {}, equal_to(launch, kind, Launch::kDefaultStream)));
  for (const auto& [type, setting] : {std::pair(OutputType::kF16, Setting::kF16Output),
                                      {OutputType::kBf16, Setting::kBf16Output},
                                      {OutputType::kF32, Setting::kF32Output}}) {
    if (type != plain_output) features.push_back(setting_feature(setting, {}, equal_to(output, type, plain_output)));
  }
  // Alpha is no setting, since the case shows it and whether a fault needs just that value is not known.
  features.push_back(probe_feature({}, "alpha is not 1", other_than(alpha, 1.0F)));
}

void add_tensor_features(std::vector<Feature>& features, Role role, const TensorPlacement& plain) {
  const auto tiling = [role](auto& call) -> auto& { return call.placement[role].tiling; };
  const auto guard = [role](auto& call) -> auto& { return call.placement[role].guard; };
  const auto poison = [role](auto& call) -> auto& { return call.placement[role].poison; };
  for (int kind = static_cast<int>(Setting::kFirstLayoutTrait); const LayoutTrait& trait : kLayoutTraits) {
    const auto differs = [=](const Call& call) { return trait.differs(call.placement[role], plain); };
    const auto reset = [=](Call& call) {
      std::visit([&](auto field) { call.placement[role].*field = plain.*field; }, trait.field);
    };
    features.push_back(setting_feature(static_cast<Setting>(kind++), role, {differs, reset}));
  }
  for (const auto& [layout, setting] : {std::pair(Tiling::kLinear, Setting::kLinearScales),
                                        {Tiling::k128x4, Setting::k128x4Scales},
                                        {Tiling::k8x4, Setting::k8x4Scales}}) {
    if (is_scale(role) && layout != plain.tiling)
      features.push_back(setting_feature(setting, role, equal_to(tiling, layout, plain.tiling)));
  }
  for (const Guard side : {Guard::kAfter, Guard::kBefore})
    features.push_back(
        probe_feature(role, fmt::format("{} has a guard page", name_of(role)), equal_to(guard, side, Guard::kNone)));
  const auto is_less_aligned = [=](const Call& call) {
    return guard(call) == Guard::kNone && call.placement[role].alignment < plain.alignment;
  };
  const auto align = [=](Call& call) { call.placement[role].alignment = plain.alignment; };
  features.push_back(setting_feature(Setting::kLessAligned, role, {is_less_aligned, align}));
  features.push_back(
      probe_feature(role, fmt::format("{} is poisoned", name_of(role)), other_than(poison, plain.poison)));
}

}  // namespace

std::vector<Feature> all_features(const Contract& contract) {
  std::vector<Feature> features;
  add_call_features(features, contract.outputs.front());
  for (const Role role : kRoles) add_tensor_features(features, role, plain_placement(contract)[role]);
  for (const Padding padding : kPaddings) {
    const auto poisons = [padding](auto& call) -> decltype(auto) { return call.placement.poisons(padding); };
    features.push_back(probe_feature({}, "padding is poisoned", other_than(poisons, false)));
  }
  const auto shared_memory = [](auto& call) -> auto& { return call.placement.shared_memory; };
  features.push_back(probe_feature({}, std::string(kSharedMemoryPoison), other_than(shared_memory, Poison::kZero)));
  const FeatureTest tuning = other_than([](auto& call) -> auto& { return call.placement.tuning; }, std::int64_t{0});
  features.push_back({Feature::Kind::kSetting, {}, "it has another configuration", tuning.holds, tuning.remove});
  std::ranges::move(value_features(contract), std::back_inserter(features));
  return features;
}

}  // namespace fp4check
