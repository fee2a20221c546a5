#include "properties/shrinking/features.hpp"

#include <fmt/core.h>

#include "properties/cases/placements.hpp"

namespace fp4check {
namespace {

using Kind = Feature::Kind;
using Setting = Condition::Kind;

class FeatureList {
 public:
  explicit FeatureList(const Contract& contract) : contract_(contract), plain_(plain_placement(contract)) {}

  void add_call_settings() {
    for (const auto& [launch, setting] : {std::pair(Launch::kOwnStream, Setting::kOwnStream),
                                          {Launch::kLateInputs, Setting::kLateInputs},
                                          {Launch::kGraph, Setting::kGraph}}) {
      add_setting(
          setting, {}, [kind = launch](const Call& call) { return call.launch == kind; },
          [](Call& call) { call.launch = Launch::kDefaultStream; });
    }
    const OutputType plain = contract_.outputs.front();
    for (const auto& [output, setting] : {std::pair(OutputType::kF16, Setting::kF16Output),
                                          {OutputType::kBf16, Setting::kBf16Output},
                                          {OutputType::kF32, Setting::kF32Output}}) {
      if (output == plain) continue;
      add_setting(
          setting, {}, [type = output](const Call& call) { return call.problem.output == type; },
          [plain](Call& call) { call.problem.output = plain; });
    }
    // The case shows its alpha, and whether a fault needs just that one is not known.
    add(
        Kind::kProbe, {}, "alpha is not 1", [](const Call& call) { return call.problem.alpha != 1; },
        [](Call& call) { call.problem.alpha = 1; });
  }

  void add_layouts(Role role) {
    const TensorPlacement plain = plain_[role];
    for (int kind = static_cast<int>(Setting::kFirstLayoutTrait); const LayoutTrait& trait : kLayoutTraits) {
      add_setting(
          static_cast<Setting>(kind++), role,
          [=](const Call& call) { return trait.differs(call.placement[role], plain); },
          [=](Call& call) {
            std::visit([&](auto field) { call.placement[role].*field = plain.*field; }, trait.field);
          });
    }
    for (const auto& [tiling, setting] : {std::pair(Tiling::kLinear, Setting::kLinearScales),
                                          {Tiling::k128x4, Setting::k128x4Scales},
                                          {Tiling::k8x4, Setting::k8x4Scales}}) {
      if (!is_scale(role) || tiling == plain.tiling) continue;
      add_setting(
          setting, role, [role, layout = tiling](const Call& call) { return call.placement[role].tiling == layout; },
          [=](Call& call) { call.placement[role].tiling = plain.tiling; });
    }
    for (const Guard guard : {Guard::kAfter, Guard::kBefore}) {
      add(
          Kind::kProbe, role, fmt::format("{} has a guard page", name_of(role)),
          [=](const Call& call) { return call.placement[role].guard == guard; },
          [=](Call& call) { call.placement[role].guard = Guard::kNone; });
    }
    add_setting(
        Setting::kLessAligned, role,
        [=](const Call& call) {
          return call.placement[role].guard == Guard::kNone && call.placement[role].alignment < plain.alignment;
        },
        [=](Call& call) { call.placement[role].alignment = plain.alignment; });
    add(
        Kind::kProbe, role, fmt::format("{} is poisoned", name_of(role)),
        [=](const Call& call) { return call.placement[role].poison != plain.poison; },
        [=](Call& call) { call.placement[role].poison = plain.poison; });
  }

  void add_poisons() {
    for (const Padding padding : kPaddings) {
      add(
          Kind::kProbe, {}, "padding is poisoned",
          [padding](const Call& call) { return call.placement.poisons(padding); },
          [padding](Call& call) { call.placement.poisons(padding) = false; });
    }
    add(
        Kind::kProbe, {}, std::string(kSharedMemoryPoison),
        [](const Call& call) { return call.placement.shared_memory != Poison::kZero; },
        [](Call& call) { call.placement.shared_memory = Poison::kZero; });
  }

  std::vector<Feature> take() { return std::move(features_); }

 private:
  void add(Kind kind, std::optional<Role> role, std::string text, std::function<bool(const Call&)> holds,
           std::function<void(Call&)> remove) {
    features_.push_back({kind, role, std::move(text), std::move(holds), std::move(remove)});
  }

  void add_setting(Setting setting, std::optional<Role> role, std::function<bool(const Call&)> holds,
                   std::function<void(Call&)> remove) {
    const Condition condition{setting, role ? subject_of(*role) : Condition::Subject::kCall};
    features_.push_back({Kind::kSetting, role, describe(condition), std::move(holds), std::move(remove), condition});
  }

  const Contract& contract_;
  Placement plain_;
  std::vector<Feature> features_;
};

}  // namespace

std::vector<Feature> all_features(const Contract& contract) {
  FeatureList list(contract);
  list.add_call_settings();
  for (const Role role : kRoles) list.add_layouts(role);
  list.add_poisons();
  std::vector<Feature> features = list.take();
  std::ranges::move(value_features(contract.formats), std::back_inserter(features));
  return features;
}

}  // namespace fp4check
