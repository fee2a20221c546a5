#include "properties/cases/tunings.hpp"

#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {

std::vector<Recipe> plan_tuning(std::int64_t tuning, const Contract& contract, const std::vector<Shape>& given,
                                std::uint64_t seed) {
  // Triton compiles again when a size stops being a multiple of 16. These have tails of any larger tile, and then of
  // all.
  const Dimensions axes(contract);
  const std::vector<Shape> usual{axes.snap({272, 2304, 2, 16}), axes.snap({48, 256, 2, 16}),
                                 axes.snap({261, 2081, 3, 5})};
  RecipeDrawer drawer(contract, seed + tuning);
  std::vector<Recipe> recipes;
  for (const Shape& shape : given.empty() ? usual : given) {
    for (const Pattern pattern : {Pattern::kComb, Pattern::kDense}) {
      Recipe& recipe = recipes.emplace_back(drawer.draw(shape, pattern));
      recipe.values.output = contract.outputs.front();
      recipe.placement = plain_placement(contract);
      draw_poisons(recipe.placement, contract, drawer.rng());
      recipe.placement.tuning = tuning;
      recipe.is_named = true;
    }
  }
  return recipes;
}

}  // namespace fp4check
