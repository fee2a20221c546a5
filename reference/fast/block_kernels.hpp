// The inner loops for rows in MXFP8, with the best instruction set that this processor has.
#pragma once

#include <cstdint>
#include <span>

#include "reference/problem.hpp"

namespace fp4check {

// Loads that straddle cache lines would take twice as long.
struct alignas(64) IntegerBlock {
  std::int32_t numbers[kMxfp8.block_size] = {};
};

// Writes kE4m3.units of each code. False if one is NaN.
[[nodiscard]] bool decode_e4m3(std::span<const std::uint8_t> codes, IntegerBlock* blocks);

// The dot product of each pair of blocks. The numbers of `a` have at most 18 bits, so that it fits.
void multiply_blocks(const IntegerBlock* a, const IntegerBlock* b, std::span<std::int64_t> dots);

}  // namespace fp4check
