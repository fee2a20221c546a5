#include "properties/cases/tunings.hpp"

#include <map>

#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check {

TuningPlan plan_tunings(std::int64_t configurations, std::int64_t most_builds, const Contract& contract,
                        const std::vector<Shape>& given, std::uint64_t seed) {
  // Triton compiles again when a size stops being a multiple of 16. These have tails of any larger tile, and then of
  // all. One token and many often have kernels of their own, each with its autotuner.
  const Dimensions axes(contract);
  std::vector<Shape> usual{axes.snap({272, 2304, 2, 16}), axes.snap({48, 256, 2, 1}), axes.snap({261, 2081, 3, 5})};
  if (axes.n.most > 16) usual.push_back(axes.snap({144, 384, 1, 130}));
  const std::vector<Shape>& shapes = given.empty() ? usual : given;
  const std::int64_t others = std::max<std::int64_t>(configurations - 1, 0), all = others * std::ssize(shapes);
  const std::int64_t builds = given.empty() ? std::min(all, most_builds) : all;
  const std::int64_t tried = std::min(others, builds);

  RecipeDrawer drawer(contract, seed);
  TuningPlan plan{.is_whole = builds == all};
  for (std::int64_t build = 0; build < builds; ++build) {
    const std::int64_t turn = build % tried;
    const Shape& shape = shapes[(turn + build / tried) % std::ssize(shapes)];
    for (const Pattern pattern : {Pattern::kComb, Pattern::kDense}) {
      Recipe& recipe = plan.recipes.emplace_back(drawer.draw(shape, pattern));
      recipe.values.output = contract.outputs.front();
      recipe.placement = plain_placement(contract);
      draw_poisons(recipe.placement, contract, drawer.rng());
      recipe.placement.tuning = 1 + turn * others / tried;
      recipe.is_named = true;
    }
  }
  return plan;
}

void deal_tunings(std::vector<Recipe>& plan, std::int64_t configurations, const std::vector<Shape>& tuned) {
  if (configurations <= 1) return;
  // By M and K, since further numbers of tokens may come at no cost.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> dealt;
  for (const Shape& shape : tuned) dealt[{shape.m, shape.k}] = 0;
  for (Recipe& recipe : plan)
    recipe.placement.tuning = dealt.try_emplace({recipe.shape.m, recipe.shape.k}, std::ssize(dealt)).first->second;
}

}  // namespace fp4check
