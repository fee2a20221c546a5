// The suites that vary the numbers in the tensors.
#include "properties/cases/suites/suites.hpp"

namespace fp4check::suites {
namespace {

// The seed says which scale bytes the pattern holds.
Recipe draw_scale_turn(Planner& plan, const Shape& shape, std::uint64_t seed, Pattern pattern = Pattern::kScaleCycle) {
  Recipe recipe = plan.draw(shape, pattern);
  recipe.values.seed = seed;
  recipe.values.alpha = AlphaKind::kOne;
  return recipe;
}

Recipe draw_long_rows(Planner& plan, const Shape& shape, Pattern pattern,
                      PlacementStyle style = PlacementStyle::kUsual) {
  Recipe recipe = plan.draw(plan.snap(shape), pattern, style);
  recipe.values.alpha = without_rounding(recipe.values.alpha);
  return recipe;
}

}  // namespace

void patterns(Planner& plan) {
  for (const Shape& shape : plan.assorted_shapes()) {
    for (const Pattern pattern : kPatterns) {
      for (int d = 0; d < plan.effort.draws; ++d) plan.offer(plan.draw(shape, pattern, plan.fast_style()));
    }
  }
  plan.choose();
}

// Each byte once in the cheapest shape, so that none is left to chance, and then in each slot of each layout's tile.
void scale_bytes(Planner& plan) {
  const Shape smallest = plan.contract.smallest_shape();
  for (std::uint64_t seed = 0; seed < kScaleCycleLength; ++seed) {
    plan.offer(draw_scale_turn(plan, smallest, seed));
    if (plan.contract.signed_scales) plan.offer(draw_scale_turn(plan, smallest, kSignedScaleCycle + seed));
    if (plan.contract.nan_scales && seed < kNanTurns)
      plan.offer(draw_scale_turn(plan, smallest, seed, Pattern::kNanScales));
  }
  plan.choose(2 * plan.effort.suite_elements);
  const Shape tile = plan.snap({kTileRows, kTileK, kTileColumns});
  const auto seeds = kScaleCycleLength * static_cast<std::uint64_t>(ceil_div(kTileColumns, tile.l));
  for (const Tiling tiling : plan.contract.scale_layouts) {
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      Recipe recipe = draw_scale_turn(plan, tile, seed);
      for (const Role role : kScaleRoles) recipe.placement[role].tiling = tiling;
      plan.offer(recipe);
    }
  }
  plan.choose(plan.effort.tile_suites * plan.effort.suite_elements);
}

void largest_sums(Planner& plan) {
  const Size longest = std::min(plan.contract.max_k, plan.affords_longest_rows() ? kMaxK : k16Bits);
  for (const Size k : {std::min(longest, 4 * kPass), std::min(longest, k16Bits), longest}) {
    // The pattern has one form for even seeds and one for odd ones.
    for (const std::uint64_t parity : {0, 1}) {
      Recipe recipe = plan.draw(plan.snap({k > k16Bits ? 1 : 2, k, 1}), Pattern::kLargestSum, plan.fast_style());
      recipe.values.seed += (recipe.values.seed + parity) % 2;
      plan.offer(recipe);
    }
  }
  plan.choose();
}

// The other suites thin their rows until the worst case is exact, which in fp16 leaves under 2,048 terms.
void long_rows(Planner& plan) {
  const bool is_fp16 = plan.contract.accumulate == Accumulator::kFp16;
  if (is_fp16) {
    for (const Size passes : {4, 7, 16, 32})
      plan.require(draw_long_rows(plan, {4, passes * kPass, 1}, Pattern::kRandomSigns));
    std::vector<Size> lengths = tile_edges(kShortK, k16Bits, kBlock);
    lengths.push_back(plan.affords_longest_rows() ? plan.contract.max_k : k16Bits);
    for (const Size k : lengths) {
      const PlacementStyle style = plan.any_style();
      const Shape shape{plan.rng().pick<Size>({2, 5, kWarp + 1}), k, plan.rng().pick({1, 2})};
      plan.offer(draw_long_rows(plan, shape, Pattern::kRandomSigns, style));
    }
    plan.choose(plan.effort.suite_elements / 2);
  }
  if (!is_fp16 && !plan.contract.max_error) return;
  // Enough outputs for a statistic of their errors.
  for (const Shape& shape : {Shape{2 * kTileRows, 2 * kStage, 2}, Shape{2 * kTileRows, 2 * kPass, 1},
                             Shape{3 * kTileRows, 4 * kPass, 1}, Shape{kTileRows, 16 * kPass, 1}})
    plan.require(draw_long_rows(plan, shape, Pattern::kOrdinary));
}

}  // namespace fp4check::suites
