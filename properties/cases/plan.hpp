// Which cases a check tries: the suites of suites/suites.hpp. The same contract, effort and seed give the same plan on
// every machine.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/contract/contract.hpp"
#include "harness/process/device.hpp"
#include "properties/cases/placements.hpp"
#include "properties/cases/recipe.hpp"

namespace fp4check {

// What the drawer and the generators pick from. An entry that is there twice is twice as likely.
inline constexpr std::array kCommonPatterns{Pattern::kDense, Pattern::kComb, Pattern::kOneHot};
inline constexpr std::array kAlphaMixture{AlphaKind::kPowerOfTwo, AlphaKind::kPowerOfTwo, AlphaKind::kAny,
                                          AlphaKind::kAny, AlphaKind::kExtreme};
inline constexpr std::array kStyleMixture{PlacementStyle::kUsual, PlacementStyle::kAligned, PlacementStyle::kOneOdd,
                                          PlacementStyle::kOneOdd, PlacementStyle::kAllOdd};

constexpr AlphaKind without_rounding(AlphaKind kind) { return kind == AlphaKind::kOne ? kind : AlphaKind::kPowerOfTwo; }
inline bool has_streams(const Contract& contract) { return device_of(contract.device).has_streams && contract.streams; }

// Draws what a recipe needs beyond its shape.
class RecipeDrawer {
 public:
  RecipeDrawer(const Contract& kept_contract, std::uint64_t seed) : contract(kept_contract), rng_(seed) {}

  Recipe draw(const Shape& shape, Pattern pattern, PlacementStyle style = PlacementStyle::kUsual);
  Pattern any_pattern() {
    return rng_.one_in(2) ? rng_.pick(kCommonPatterns) : rng_.pick(patterns_for(contract.formats()));
  }
  PlacementStyle any_style() { return rng_.pick(kStyleMixture); }
  Rng& rng() { return rng_; }

  const Contract& contract;

 private:
  Rng rng_;
};

[[nodiscard]] std::vector<Recipe> make_plan(const Contract& contract, const Effort& effort, std::uint64_t seed);

// Every pattern, placement style and relation, on these shapes alone.
[[nodiscard]] std::vector<Recipe> make_plan_for(const std::vector<Shape>& shapes, const Contract& contract,
                                                const Effort& effort, std::uint64_t seed);

}  // namespace fp4check
