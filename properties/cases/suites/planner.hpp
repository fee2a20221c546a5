// What suites are written with: the tiles and limits of kernels, and a plan that grows within a budget.
#pragma once

#include <vector>

#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check::suites {

using Size = std::int64_t;

inline constexpr Size kWarp = 32;
inline constexpr Size kMostThreads = 1024;  // In one thread block.
inline constexpr Size kTileRows = 128;      // Of a scale tile, and of a tensor core's tile.
// Lengths along K.
inline constexpr Size kBlock = kNvfp4.block_size;
inline constexpr Size kTileK = kTileColumns * kBlock;  // One scale tile, and one FP4 tensor-core instruction.
inline constexpr Size kStage = 256;                    // A pipeline stage: 128 bytes of a row.
inline constexpr Size kPass = 1024;                    // One 16-byte load by each lane of a warp.
inline constexpr Size kShortK = 2 * kPass + kStage;    // Up to here, every whole number of blocks is tried.
// A 16-bit index wraps here, and a grid's y and z end just below.
inline constexpr Size k16Bits = 65536;

class Planner : public RecipeDrawer {
 public:
  Planner(const Contract& kept_contract, const Effort& planned_effort, std::uint64_t seed)
      : RecipeDrawer(kept_contract, seed), effort(planned_effort), dimensions(kept_contract) {}

  // Adds the recipe, unless it is too large for the tool or for this effort.
  void require(const Recipe& recipe);
  // Makes the recipe a candidate for the next `choose`.
  void offer(const Recipe& recipe) { offers_.push_back(recipe); }
  // Adds as many offers as the budget, in elements, pays for. Cheap ones are likelier, and every one has a chance.
  void choose(Size budget);
  void choose() { choose(effort.suite_elements); }

  // The nearest shape that the contract allows. One that names no tokens gets a few, where the contract has them.
  Shape snap(Shape shape);
  // Tiny shapes, whole tiles, and tails in each axis.
  std::vector<Shape> assorted_shapes();
  // One token, a few, a tile of them and more. Libraries have a kernel for each, often with a decoder of its own.
  std::vector<Size> token_classes() const;
  // Whether the contract allows so few rows that a K past 16 bits is affordable.
  bool affords_longest_rows() const { return contract.m_multiple <= 8; }

  // A style that lets a kernel take its vectorised path.
  PlacementStyle fast_style();
  // Two calls at the same addresses, since a path for a large shape may have a cache of its own.
  Recipe draw_refilled(const Shape& shape);

  const Effort effort;
  const Dimensions dimensions;
  std::vector<Recipe> recipes;
  double share = 1;  // Of the sizes of a sweep that this pair of formats tries, where many pairs share the work.

 private:
  std::vector<Recipe> offers_;
};

inline Recipe with(Relation relation, Recipe recipe) {
  recipe.relation = relation;
  return recipe;
}

}  // namespace fp4check::suites
