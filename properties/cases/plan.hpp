// Which cases a check tries: the suites of suites/suites.hpp. The same contract, effort and seed give the same plan on
// every machine.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/contract/contract.hpp"
#include "harness/memory/image.hpp"
#include "properties/cases/placements.hpp"
#include "properties/cases/recipe.hpp"

namespace fp4check {

// Work is counted in elements and calls, never in seconds, so that a slow machine checks no less.
struct Effort {
  std::int64_t suite_elements = 0;  // What each sweep may spend beyond the sizes that it must try.
  std::int64_t random_cases = 0;
  std::int64_t typical_elements = 0;          // The limit for a random case.
  int draws = 1;                              // How many times each swept size is tried.
  bool thorough_on_listed = true;             // Large listed shapes get every pattern and neighbour.
  int cases_per_shape = 1;                    // Of the random ones. A submission may compile anew for each shape.
  std::int64_t most_elements = kMaxElements;  // Larger cases are left out, unless their shape is named.
  // What a row costs beyond its elements, where a whole warp or block is slow to start.
  std::int64_t row_overhead = 0;
  int tile_suites = 1;                 // How many suites' elements the slots of the scale tiles may take.
  std::int64_t pairwise_elements = 0;  // What the named shapes may spend on pairs of settings.
};

inline constexpr Effort kSanitizedEffort{2'000'000, 500, 1 << 15, 1, false, 1, 1 << 20, 0, 1, 1 << 24};
inline constexpr Effort kEmulatedEffort{8'000'000, 1400, 1 << 15, 1, false, 1, 1 << 22, 256, 1, 1 << 27};

[[nodiscard]] Effort default_effort(DeviceKind device, Protocol protocol);

// Draws what a recipe needs beyond its shape.
class RecipeDrawer {
 public:
  RecipeDrawer(const Contract& kept_contract, std::uint64_t seed) : contract(kept_contract), rng_(seed) {}

  Recipe draw(const Shape& shape, Pattern pattern, PlacementStyle style = PlacementStyle::kUsual);
  Recipe draw_any(const Shape& shape);
  Pattern any_pattern();
  PlacementStyle any_style();
  bool has_streams() const { return contract.device == DeviceKind::kCuda && contract.streams; }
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
