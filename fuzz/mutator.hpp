// Draws inputs, and changes them. All that it returns is inside the contract.
#pragma once

#include <span>

#include "fuzz/input.hpp"
#include "fuzz/stream.hpp"
#include "properties/cases/plan.hpp"
#include "properties/cases/shapes.hpp"

namespace fp4check::fuzz {

class Mutator {
 public:
  // `position` picks where in its stream it begins. Fresh inputs mostly have up to `typical_elements`.
  Mutator(const Contract& contract, const Stream& stream, std::int64_t position, std::int64_t typical_elements);

  Input fresh();
  Input plain(const Shape& shape);

  // A few changes. With a hint, the first aims at making that comparison come out another way.
  Input mutate(Input input, const Comparison* hint);

  // Makes an input that is inside the contract one of this stream.
  Input adopt(Input input) const;

  Rng& rng() { return drawer_.rng(); }

 private:
  void change(Input& input);
  void change_sequence(Input& input);
  void change_placement(Step& step);
  void change_values(Step& step);
  void fit(Step& step) const;

  const Contract& contract_;
  Stream stream_;
  Dimensions dimensions_;
  RecipeDrawer drawer_;
  std::int64_t typical_elements_;
  std::vector<Shape> shapes_ahead_;
};

// Leaves it to the caller to bring the shape back inside the contract.
void follow_hint(Step& step, Comparison hint, const Contract& contract, Rng& rng);

// Leaves the step as it is if the contract has no such scale.
void add_edit(Step& step, Role role, std::uint8_t byte, const Contract& contract, Rng& rng);

}  // namespace fp4check::fuzz
