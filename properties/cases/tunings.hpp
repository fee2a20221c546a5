// Users get whichever configuration an autotuner finds fastest on their GPU, so a check gives the others a turn too.
#pragma once

#include "properties/cases/recipe.hpp"

namespace fp4check {

struct TuningPlan {
  std::vector<Recipe> recipes;
  bool is_whole = true;  // Each configuration has each shape.
};

// For all but the first of so many configurations. Each may be compiled anew for each shape, so without given shapes
// there are at most `most_builds` such pairs.
[[nodiscard]] TuningPlan plan_tunings(std::int64_t configurations, std::int64_t most_builds, const Contract& contract,
                                      const std::vector<Shape>& given, std::uint64_t seed);

// Names a configuration for each shape, but for those that are left to the autotuner. Timing them all at every shape
// would take many minutes.
void deal_tunings(std::vector<Recipe>& plan, std::int64_t configurations, const std::vector<Shape>& tuned);

}  // namespace fp4check
