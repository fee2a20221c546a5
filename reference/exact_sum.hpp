// A sum of any range with no error, and its one rounding to an output.
#pragma once

#include <span>

#include "reference/formats/outputs.hpp"

namespace fp4check {

struct RoundedSum {
  double sum = 0;         // To nearest.
  OutputBits answer = 0;  // Of the exact sum times alpha.
};

// The parts may lie as far apart as the terms of any pair of formats do.
[[nodiscard]] RoundedSum add_exactly(std::span<const Part> parts, float alpha, OutputType type);

}  // namespace fp4check
