#include "properties/cases/plan.hpp"

#include "properties/cases/suites/suites.hpp"

namespace fp4check {

Recipe RecipeDrawer::draw(const Shape& shape, Pattern pattern, PlacementStyle style) {
  Recipe recipe{shape, {pattern, AlphaKind::kOne, rng_.pick(contract.outputs), rng_.next()}};
  // The size sweeps rest on combs and the huge strides on few cases, so alpha must not round their outputs.
  const bool keep_exact = pattern == Pattern::kComb || style == PlacementStyle::kFar;
  if (contract.alpha && !rng_.one_in(3))
    recipe.values.alpha = keep_exact ? AlphaKind::kPowerOfTwo : rng_.pick(kAlphaMixture);
  recipe.placement = draw_placement(style, shape, contract, rng_);
  if (has_streams(contract) && !rng_.one_in(4)) recipe.launch = Launch::kOwnStream;
  return recipe;
}

std::vector<Recipe> make_plan(const Contract& contract, const Effort& effort, std::uint64_t seed) {
  suites::Planner plan(contract, effort, seed);
  for (const suites::Suite& suite : suites::kSuites) suite.add_cases(plan);
  return std::move(plan.recipes);
}

std::vector<Recipe> make_plan_for(const std::vector<Shape>& shapes, const Contract& contract, const Effort& effort,
                                  std::uint64_t seed) {
  Effort thorough = effort;
  thorough.thorough_on_listed = true;
  thorough.most_elements = kMaxElements;
  suites::Planner plan(contract, thorough, seed);
  for (const Shape& shape : shapes) {
    const auto rounds = static_cast<int>(ceil_div(std::int64_t{8} * effort.draws, std::ssize(shapes)));
    suites::concentrate_on(plan, shape, rounds, 16 * effort.suite_elements / std::ssize(shapes));
  }
  suites::add_promised_calls(plan, shapes);
  return std::move(plan.recipes);
}

}  // namespace fp4check
