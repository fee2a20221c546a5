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

// Draws what a recipe needs beyond its shape.
class RecipeDrawer {
 public:
  RecipeDrawer(const Contract& kept_contract, std::uint64_t seed) : contract(kept_contract), rng_(seed) {}

  Recipe draw(const Shape& shape, Pattern pattern, PlacementStyle style = PlacementStyle::kUsual);
  Recipe draw_any(const Shape& shape);
  Pattern any_pattern();
  PlacementStyle any_style();
  bool has_streams() const { return device_of(contract.device).has_streams && contract.streams; }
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
