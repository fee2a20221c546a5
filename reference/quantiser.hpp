// The standard NVFP4 recipe: one fp32 scale a tensor, one E4M3 scale a block, then E2M1 values.
#pragma once

#include <cstdint>
#include <span>

#include "reference/problem.hpp"

namespace fp4check {

// An element stands for value * scale * global_scale.
struct Quantised {
  ByteMatrix values, scales;
  float global_scale = 1;
};

// `elements` is dense, in the order batch, row, column. NaN and infinity are refused with an InputError.
[[nodiscard]] Quantised quantise(std::span<const float> elements, std::int64_t rows, std::int64_t k,
                                 std::int64_t batches);

}  // namespace fp4check
