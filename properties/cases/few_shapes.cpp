#include "properties/cases/few_shapes.hpp"

#include <cmath>
#include <span>

#include "properties/cases/suites/suites.hpp"

namespace fp4check {
namespace suites {
namespace {

// A shape counts once for each pair of formats that gets it. At 9 s each, these leave a check half of five minutes.
constexpr Size kPlannedShapes = 16;

struct TellingShape {
  Shape shape;
  bool rounds_down = false;  // To the contract's multiples.
};

// They are dealt out to the pairs in turn, so each of four pairs begins with more than eight tokens.
constexpr auto kTellingShapes = std::to_array<TellingShape>({
    {{2 * kTileRows + 1, kPass + 1, 1, 9}},                // Just past a tile along each axis.
    {{kWarp, 4 * kPass + kStage + kBlock, 1, 16}},         // Rows long enough to be split, and a whole tile of tokens.
    {{kTileRows - 1, kStage - 1, 1, 15}, true},            // Just short of a tile along each axis.
    {{kWarp + 1, 3 * kBlock, 5, 17}},                      // An odd number of blocks, in less than one scale tile.
    {{1, 1, 1, 1}},                                        // The smallest.
    {{16 * kTileRows, 4 * kPass, 1, 1}},                   // A model's layer, which fills a GPU.
    {{kTileRows, 4 * kPass, 1, 1}},                        // So few rows that K is split, on the aligned path.
    {{kTileRows, kPass, 1, 8}},                            // Whole tiles alone, which take the fastest path.
    {{8, 16 * kPass + kBlock, 1, 4}},                      // Very long rows.
    {{2 * kWarp, 2 * kStage, 17, 5}},                      // Many batches.
    {{3 * kTileRows, 3 * kStage + kTileK, 2, kWarp + 1}},  // An odd number of row tiles and of stages.
    {{kTileRows, 45 * kTileK, 1, 1}},                      // Few rows, and a K that splits into unequal parts.
    {{kWarp / 2, kStage, 1, 8 * kWarp + 1}},               // Many tokens.
    {{4 * kMostThreads + 1, kStage, 1, 7}},                // More row tiles than a small GPU has multiprocessors.
    {{kMostThreads + 1, kTileK + 2 * kBlock, 3, 2}},       // Many short rows, with half a scale tile after a whole one.
    {{kTileRows + 2 * kWarp + 8, 7 * kPass, 1, 2}},        // A model's width that is no power of two.
});

std::vector<std::vector<Shape>> deal_shapes(const Contract& contract) {
  const Size pairs = std::ssize(contract.operands);
  const Dimensions dimensions(contract);
  std::vector<std::vector<Shape>> hands(pairs, {common_shape(contract)});
  // Listed shapes take the place of others, though never of all.
  Size left = std::max({kPlannedShapes - pairs * (1 + std::ssize(contract.shapes)), pairs, kPlannedShapes / 4});
  for (std::size_t turn = 0; turn < std::max(kTellingShapes.size(), hands.size()) && left > 0; ++turn) {
    auto [shape, rounds_down] = kTellingShapes[turn % kTellingShapes.size()];
    for (const Dimension& dimension : {dimensions.m, dimensions.k, dimensions.l, dimensions.n}) {
      Size& size = shape.*dimension.size;
      size = rounds_down ? dimension.at_or_below(size) : dimension.at_or_above(size);
    }
    std::vector<Shape>& hand = hands[turn % hands.size()];
    if (contains(hand, shape) || !within_limits(shape, contract.b_rows)) continue;
    hand.push_back(shape);
    --left;
  }
  return hands;
}

double distance_between(const Shape& one, const Shape& other) {
  double sum = 0;
  for (const auto size : {&Shape::m, &Shape::k, &Shape::l, &Shape::n})
    sum += std::abs(std::log2(static_cast<double>(one.*size) / static_cast<double>(other.*size)));
  return sum;
}

// The suites that go through codes and scales choose shapes of their own. Their values serve any shape.
std::vector<Recipe> values_moved_to(std::span<const Shape> shapes, const Contract& contract, std::uint64_t seed) {
  constexpr Size kLeastElements = 1 << 20;
  constexpr auto kCalls = static_cast<Size>(kScaleCycleLength);
  Planner plan(contract, {.suite_elements = std::max(kLeastElements, kCalls * contract.smallest_shape().terms())},
               seed);
  for (AddCases* suite : {scale_bytes, ranges, largest_sums, long_rows}) suite(plan);
  for (Recipe& recipe : plan.recipes) {
    recipe.shape = *std::ranges::min_element(shapes, {},
                                             [&](const Shape& shape) { return distance_between(shape, recipe.shape); });
    fit_placement(recipe.placement, recipe.shape, contract);
  }
  return plan.recipes;
}

void vary_tokens(Planner& plan, Shape shape) {
  const Dimension& n = plan.dimensions.n;
  for (const Size tokens : n.around(joined({every(1, 1, kWarp / 2 + 1), tile_edges(kWarp, 2 * kWarp)}))) {
    shape.n = tokens;
    plan.offer(plan.draw(shape, Pattern::kComb, plan.fast_style()));
    plan.offer(plan.draw(shape, plan.any_pattern(), plan.any_style()));
  }
  plan.choose(4 * plan.effort.suite_elements);
}

void exhaust(Planner& plan, const Shape& shape) {
  concentrate_on(plan, shape, 2, plan.effort.suite_elements);
  plan.offer(with(Relation::kSymmetries, plan.draw(shape, Pattern::kComb)));
  constexpr int kFarCases = 8;
  for (int d = 0; d < kFarCases && plan.contract.allows(LayoutKind::kStrided); ++d)
    plan.offer(plan.draw(shape, Pattern::kDense, PlacementStyle::kFar));
  plan.choose();
}

}  // namespace
}  // namespace suites

Shape common_shape(const Contract& contract) {
  return Dimensions(contract).snap({suites::kTileRows + 2, suites::kStage + suites::kBlock, 2});
}

std::vector<Recipe> make_plan_on_few_shapes(const Contract& contract, const Effort& effort, std::uint64_t seed,
                                            bool tokens_are_free) {
  Effort share = effort;
  share.pairwise_elements = std::min(effort.pairwise_elements, effort.suite_elements);
  const std::vector<std::vector<Shape>> hands = suites::deal_shapes(contract);
  std::vector<Recipe> recipes;
  for (std::uint64_t p = 0; p < hands.size(); ++p) {
    const Contract narrowed = contract.for_pair(contract.operands[p]);
    suites::Planner plan(narrowed, share, seed + (p << 32));
    const std::vector<Recipe> moved = suites::values_moved_to(hands[p], narrowed, plan.rng().next());
    for (const Shape& shape : joined({hands[p], contract.shapes})) {
      const bool is_common = plan.recipes.empty();
      suites::exhaust(plan, shape);
      if (is_common) {
        for (const Pattern pattern : patterns_for(narrowed.formats())) plan.require(plan.draw(shape, pattern));
      }
      if (tokens_are_free && narrowed.max_n > 1) suites::vary_tokens(plan, shape);
      std::ranges::copy_if(moved, std::back_inserter(plan.recipes),
                           [&shape](const Recipe& recipe) { return recipe.shape == shape; });
      if (is_common || contains(contract.shapes, shape)) suites::add_promised_calls(plan, {shape});
    }
    recipes.insert(recipes.end(), plan.recipes.begin(), plan.recipes.end());
  }
  return recipes;
}

}  // namespace fp4check
