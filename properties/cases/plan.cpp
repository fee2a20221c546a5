#include "properties/cases/plan.hpp"

#include <deque>

#include "properties/cases/suites/suites.hpp"

namespace fp4check {

namespace {

// Up to so many pairs of formats get a whole plan each. More share that much work.
constexpr std::int64_t kMostWholePlans = 3;

Effort share_of(Effort effort, const Contract& contract) {
  const std::int64_t pairs = std::max(kMostWholePlans, std::ssize(contract.operands));
  for (const auto budget : {&Effort::suite_elements, &Effort::random_cases})
    effort.*budget = effort.*budget * kMostWholePlans / pairs;
  effort.pairwise_elements /= std::ssize(contract.operands);
  // A kernel with large tiles has no small cases, and is the faster for each term.
  constexpr std::int64_t kLeastCases = 64, kMostTerms = 1 << 30;
  for (const auto budget : {&Effort::suite_elements, &Effort::most_elements})
    effort.*budget = std::max(effort.*budget, std::min(kMostTerms, kLeastCases * contract.smallest_shape().terms()));
  return effort;
}

}  // namespace

Recipe RecipeDrawer::draw(const Shape& shape, Pattern pattern, PlacementStyle style) {
  Recipe recipe{shape, {pattern, AlphaKind::kOne, rng_.pick(contract.outputs), rng_.next()}};
  recipe.values.formats = contract.operands.size() == 1 ? contract.formats() : rng_.pick(contract.operands);
  // The size sweeps rest on combs and the huge strides on few cases, so alpha must not round their outputs.
  const bool keep_exact = pattern == Pattern::kComb || style == PlacementStyle::kFar;
  if (contract.alpha && !rng_.one_in(3))
    recipe.values.alpha = keep_exact ? AlphaKind::kPowerOfTwo : rng_.pick(kAlphaMixture);
  recipe.placement = draw_placement(style, shape, contract, rng_);
  if (has_streams(contract) && !rng_.one_in(4)) recipe.launch = Launch::kOwnStream;
  return recipe;
}

std::vector<Recipe> make_plan(const Contract& contract, const Effort& effort, std::uint64_t seed) {
  std::deque<Contract> narrowed;
  std::deque<suites::Planner> plans;
  for (const Formats& pair : contract.operands) {
    plans.emplace_back(narrowed.emplace_back(contract.for_pair(pair)), share_of(effort, contract),
                       seed + (plans.size() << 32));
    plans.back().share =
        std::min(1.0, static_cast<double>(kMostWholePlans) / static_cast<double>(contract.operands.size()));
  }
  // The pairs take turns at each suite, so that a broad fault in the last is found early.
  std::vector<std::pair<const suites::Planner*, std::size_t>> order;
  for (const suites::Suite& suite : suites::kSuites) {
    for (suites::Planner& plan : plans) {
      std::size_t next = plan.recipes.size();
      suite.add_cases(plan);
      while (next < plan.recipes.size()) order.emplace_back(&plan, next++);
    }
  }
  std::vector<Recipe> recipes(order.size());  // Only now, since a suite may replace an earlier one's recipe.
  std::ranges::transform(order, recipes.begin(), [](const auto& at) { return at.first->recipes[at.second]; });
  return recipes;
}

std::vector<Recipe> make_plan_for(const std::vector<Shape>& shapes, const Contract& contract, const Effort& effort,
                                  std::uint64_t seed) {
  Effort thorough = share_of(effort, contract);
  thorough.thorough_on_listed = true;
  thorough.most_elements = kMaxTerms;
  std::vector<Recipe> recipes;
  for (const Formats& pair : contract.operands) {
    const Contract narrowed = contract.for_pair(pair);
    suites::Planner plan(narrowed, thorough, seed);
    for (const Shape& shape : shapes) {
      const auto rounds = static_cast<int>(ceil_div(std::int64_t{8} * effort.draws, std::ssize(shapes)));
      suites::concentrate_on(plan, shape, rounds, 16 * thorough.suite_elements / std::ssize(shapes));
    }
    suites::add_promised_calls(plan, shapes);
    recipes.insert(recipes.end(), plan.recipes.begin(), plan.recipes.end());
  }
  return recipes;
}

}  // namespace fp4check
