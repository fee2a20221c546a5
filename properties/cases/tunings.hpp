// Users get whichever configuration an autotuner finds fastest on their GPU. In the emulator each has its turn.
#pragma once

#include "properties/cases/recipe.hpp"

namespace fp4check {

// For the configuration of that number. There are few shapes, since each kind of shape may be compiled anew.
[[nodiscard]] std::vector<Recipe> plan_tuning(std::int64_t tuning, const Contract& contract,
                                              const std::vector<Shape>& given, std::uint64_t seed);

}  // namespace fp4check
