// Random shapes and whole random cases, from RapidCheck's generators. RapidCheck does not shrink them: our shrinker
// also edits single values, and takes cases from every suite.
#pragma once

#include <vector>

#include "properties/cases/recipe.hpp"

namespace fp4check {

[[nodiscard]] std::vector<Shape> random_shapes(const Contract& contract, std::int64_t count, std::int64_t most_elements,
                                               std::uint64_t seed);

// Each `cases_per_shape` recipes in a row share a shape.
[[nodiscard]] std::vector<Recipe> random_recipes(const Contract& contract, std::int64_t count,
                                                 std::int64_t most_elements, std::uint64_t seed,
                                                 int cases_per_shape = 1);

}  // namespace fp4check
