// The calls that every listed or given shape is promised.
#pragma once

#include <cstdint>
#include <vector>

#include "properties/cases/plan.hpp"

namespace fp4check {

// Each shape meets each layout on each tensor, each scale layout, output type and kind of alpha, and dense rows.
// Where its share of the effort allows, it meets every pair of them. Every call has an output that is evidence.
[[nodiscard]] std::vector<Recipe> plan_named_shapes(const std::vector<Shape>& shapes, const Contract& contract,
                                                    const Effort& effort, std::uint64_t seed);

}  // namespace fp4check
