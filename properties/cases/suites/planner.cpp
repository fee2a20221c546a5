#include "properties/cases/suites/planner.hpp"

#include <algorithm>

namespace fp4check::suites {

void Planner::require(const Recipe& recipe) {
  if (within_limits(recipe.shape, contract.b_rows) && recipe.shape.terms() <= effort.most_elements)
    recipes.push_back(recipe);
}

void Planner::choose(Size budget) {
  // The reference has no SIMD path for the terms of wider values.
  const Formats& formats = contract.formats();
  if (&formats.a->value != &kE2m1 || &formats.b->value != &kE2m1) budget /= 2;
  const auto cost = [this](const Recipe& recipe) {
    const Shape& shape = recipe.shape;
    // Later tokens share the work on a, and spare rows of b are only filled.
    const Size rows = shape.m + (shape.n - 1) * (shape.m + 4) / 2 + contract.b_rows / 8;
    return (rows * shape.k + shape.m * shape.n * effort.row_overhead) * shape.l * calls_in(recipe.relation);
  };
  std::vector<std::pair<double, std::size_t>> ranks(offers_.size());
  for (std::size_t i = 0; i < offers_.size(); ++i)
    ranks[i] = {static_cast<double>(cost(offers_[i])) * rng().fraction(), i};
  std::ranges::sort(ranks);
  std::vector<bool> kept(offers_.size());
  for (const auto& [rank, i] : ranks) {
    kept[i] = cost(offers_[i]) <= budget;
    if (kept[i]) budget -= cost(offers_[i]);
  }
  for (std::size_t i = 0; i < offers_.size(); ++i) {
    if (kept[i]) require(offers_[i]);
  }
  offers_.clear();
}

Shape Planner::snap(Shape shape) {
  constexpr Size kSmall = 1 << 15;
  if (shape.n == 1 && contract.max_n > 1) {
    const bool is_small = dimensions.snap(shape).elements() + effort.row_overhead * shape.outputs() <= kSmall;
    shape.n = is_small ? rng().pick({1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 16, 17}) : rng().pick({1, 1, 2, 3});
  }
  return dimensions.snap(shape);
}

std::vector<Shape> Planner::assorted_shapes() {
  // clang-format off
  constexpr auto kAssorted = std::to_array<Shape>({
      {1, 1, 1}, {1, kBlock, 1}, {2, 2 * kBlock, 2}, {3, kBlock / 2 - 1, 2}, {4, kTileK, 1}, {5, 3 * kBlock - 1, 3},
      {8, kStage, 1}, {16, kStage, 2}, {7, kStage + kTileK + 13, 2}, {kWarp, 2 * kStage, 1},
      {kWarp + 1, kTileK + kBlock, 2}, {kTileRows, kTileK, 2}, {kTileRows + 2, 3 * kTileK + kBlock / 2, 1},
      {9, kPass + kBlock, 2}, {4, 2 * kPass, 2}, {3, 4 * kPass + kBlock + 1, 1}, {2, 16 * kPass, 1},
      {2 * kTileRows, kStage, 3}, {kTileRows, kPass, 1}, {6, 3 * kStage, 9}});
  // clang-format on
  std::vector<Shape> shapes;
  for (const Shape& shape : kAssorted) {
    if (const Shape allowed = snap(shape); !contains(shapes, allowed)) shapes.push_back(allowed);
  }
  return shapes;
}

std::vector<Size> Planner::token_classes() const {
  std::vector<Size> counts;
  for (const Size tokens : {Size{1}, Size{4}, kWarp / 2, kWarp + 1}) {
    if (const Size allowed = dimensions.n.at_or_above(tokens); !contains(counts, allowed)) counts.push_back(allowed);
  }
  return counts;
}

PlacementStyle Planner::fast_style() {
  return rng().pick({PlacementStyle::kUsual, PlacementStyle::kUsual, PlacementStyle::kAligned});
}

Recipe Planner::draw_refilled(const Shape& shape) {
  constexpr Size kMostElements = Size{1} << 31;  // Both calls are in memory at once.
  constexpr Size kMostTerms = Size{1} << 32;     // A second call on more would take seconds.
  return with(shape.elements() <= kMostElements && shape.terms() <= kMostTerms ? Relation::kRefilled : Relation::kNone,
              draw(shape, Pattern::kComb));
}

}  // namespace fp4check::suites
