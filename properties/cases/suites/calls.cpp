// The suites that vary how a kernel is called, on assorted shapes and on those that the user names.
#include <map>

#include "properties/cases/generators.hpp"
#include "properties/cases/named_shapes.hpp"
#include "properties/cases/suites/suites.hpp"

namespace fp4check::suites {
namespace {

void add_launches(Planner& plan, const std::vector<Shape>& shapes) {
  if (!has_streams(plan.contract)) return;
  for (const Shape& shape : shapes) {
    for (const Launch launch : {Launch::kLateInputs, Launch::kGraph, Launch::kOverlapped}) {
      if (launch == Launch::kOverlapped && !plan.contract.overlap) continue;
      for (const PlacementStyle style : {plan.fast_style(), PlacementStyle::kAllOdd}) {
        Recipe recipe = plan.draw(shape, Pattern::kComb, style);
        recipe.launch = launch;
        plan.offer(recipe);
      }
    }
  }
  plan.choose();
}

// Each tensor alone too, since a kernel may choose its path by one base and then rely on another.
void add_alignments(Planner& plan, const std::vector<Shape>& shapes, Size budget) {
  const Size least = plan.contract.alignment;
  if (least >= kRoomyAlignment) return;
  for (const Shape& shape : shapes) {
    const auto offer = [&](std::span<const Role> roles, Size alignment) {
      Recipe recipe = plan.draw(shape, Pattern::kComb, plan.fast_style());
      for (const Role role : roles) align_to_only(alignment, recipe.placement[role]);
      plan.offer(recipe);
    };
    for (Size alignment = least; alignment < kRoomyAlignment; alignment *= 2) offer(kRoles, alignment);
    for (const Role role : kRoles) {
      offer({&role, 1}, least);
      offer({&role, 1}, std::max(least, plan.rng().pick<Size>({4, 8, 16})));
    }
  }
  plan.choose(budget);
}

void add_neighbours(Planner& plan, const Shape& shape) {
  const bool is_small = shape.terms() <= plan.effort.suite_elements / 16;
  const std::size_t most = is_small ? 16 : (plan.effort.thorough_on_listed ? 6 : 3);
  const std::vector<Shape> others = neighbours(shape, plan.contract);
  for (std::size_t i = 0; i < std::min(most, others.size()); ++i) plan.require(plan.draw(others[i], Pattern::kComb));
}

}  // namespace

void state(Planner& plan) {
  for (const Shape& shape : plan.assorted_shapes()) {
    for (const Relation relation : {Relation::kNewContents, Relation::kAfterAnother}) {
      plan.offer(with(relation, plan.draw(shape, Pattern::kComb)));
      plan.offer(with(relation, plan.draw(shape, Pattern::kDense, plan.any_style())));
    }
  }
  plan.choose();
}

void placements(Planner& plan) {
  for (const Shape& shape : plan.assorted_shapes()) {
    for (const Relation relation : {Relation::kPlacements, Relation::kPoisons, Relation::kSymmetries}) {
      for (int d = 0; d < plan.effort.draws; ++d) {
        const PlacementStyle style = plan.any_style();  // Compilers evaluate arguments in different orders.
        plan.offer(with(relation, plan.draw(shape, plan.any_pattern(), style)));
      }
    }
  }
  plan.choose();
  if (!plan.contract.allows(LayoutKind::kStrided)) return;
  // Each index along a huge stride costs a page, so these shapes have few rows and batches.
  constexpr int kFarCases = 120;
  Rng& rng = plan.rng();
  for (int d = 0; d < kFarCases * plan.effort.draws; ++d) {
    const Shape shape{rng.pick({2, 3, 5, 9}), rng.pick<Size>({5, 2 * kBlock, 3 * kBlock - 1, kTileK, kStage, kPass}),
                      rng.pick({2, 3, 4})};
    plan.offer(plan.draw(plan.snap(shape), Pattern::kDense, PlacementStyle::kFar));
  }
  plan.choose();
}

void alignments(Planner& plan) { add_alignments(plan, plan.assorted_shapes(), plan.effort.suite_elements); }

void streams(Planner& plan) { add_launches(plan, plan.assorted_shapes()); }

void random_cases(Planner& plan) {
  const Effort& effort = plan.effort;
  const Size most_elements = std::max(effort.typical_elements, 4 * plan.contract.smallest_shape().terms());
  for (const Recipe& recipe :
       random_recipes(plan.contract, effort.random_cases, most_elements, plan.rng().next(), effort.cases_per_shape))
    plan.offer(recipe);
  plan.choose(8 * effort.suite_elements);
}

// `rounds` of every pattern and relation, as far as the budget goes, after a few calls that are never left out.
void concentrate_on(Planner& plan, const Shape& shape, int rounds, Size budget) {
  // Without its second call, it would only repeat a promised one.
  if (const Recipe recipe = plan.draw_refilled(shape); recipe.relation == Relation::kRefilled) plan.require(recipe);
  if (plan.effort.thorough_on_listed || shape.terms() <= plan.effort.suite_elements / 4) {
    for (const Pattern pattern : {Pattern::kOneHot, Pattern::kDense, Pattern::kLargeScales})
      plan.require(plan.draw(shape, pattern));
  }
  for (int round = 0; round < rounds; ++round) {
    for (const Pattern pattern : patterns_for(plan.contract.formats()))
      plan.offer(plan.draw(shape, pattern, plan.any_style()));
    for (const Relation relation : {Relation::kNewContents, Relation::kPlacements, Relation::kPoisons})
      plan.offer(with(relation, plan.draw(shape, Pattern::kComb)));
  }
  plan.choose(budget);
  add_launches(plan, {shape});
  add_alignments(plan, {shape}, budget / 2);
}

void listed(Planner& plan) {
  constexpr std::size_t kFewShapes = 4;
  constexpr Size kCallsEach = 12;  // A shape's share pays for so many, unless that takes over half a suite's budget.
  const Size budget = plan.effort.suite_elements;
  std::vector<Shape> shapes = plan.contract.shapes;
  std::ranges::sort(shapes, {}, [](const Shape& shape) { return std::pair(shape.elements(), shape); });
  for (const Shape& shape : shapes) {
    const Size share = std::max(budget / std::ssize(shapes), std::min(budget / 2, kCallsEach * shape.terms()));
    concentrate_on(plan, shape, 2, shapes.size() <= kFewShapes ? 3 * budget : share);
    add_neighbours(plan, shape);
  }
}

// With one layout, a shape's refilled comb differs from its first promised comb only in settings that it drew by
// chance. So one recipe serves as both, which saves a call on a shape that may be huge.
void add_promised_calls(Planner& plan, const std::vector<Shape>& shapes) {
  std::map<Shape, std::size_t> refills;
  for (std::size_t i = 0; i < plan.recipes.size() && plan.contract.layouts.size() == 1; ++i) {
    const Recipe& recipe = plan.recipes[i];
    if (recipe.relation == Relation::kRefilled) refills.emplace(recipe.shape, i);
  }
  for (const Recipe& recipe : plan_named_shapes(shapes, plan.contract, plan.effort, plan.rng().next())) {
    if (recipe.values.pattern == Pattern::kComb && refills.contains(recipe.shape)) {
      plan.recipes[refills.extract(recipe.shape).mapped()] = with(Relation::kRefilled, recipe);
    } else {
      plan.recipes.push_back(recipe);
    }
  }
}

void promised(Planner& plan) { add_promised_calls(plan, plan.contract.shapes); }

}  // namespace fp4check::suites
