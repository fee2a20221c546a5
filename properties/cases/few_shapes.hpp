// The plan for a kernel that compiles or tunes itself for each shape: all values and placements, on few shapes.
#pragma once

#include <vector>

#include "properties/cases/plan.hpp"

namespace fp4check {

// Every pair of formats gets this one. It is small, and has a whole scale tile and a tail along M and K.
[[nodiscard]] Shape common_shape(const Contract& contract);

// The recipes of one shape and pair follow each other, so a kernel that was restarted need not set up many again.
// With `tokens_are_free`, another N costs the kernel nothing, and each shape is tried with many.
[[nodiscard]] std::vector<Recipe> make_plan_on_few_shapes(const Contract& contract, const Effort& effort,
                                                          std::uint64_t seed, bool tokens_are_free);

}  // namespace fp4check
