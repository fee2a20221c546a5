// The inner loops for rows in MXFP8, with the best instruction set that this processor has.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reference/problem.hpp"

namespace fp4check {

// Loads that straddle cache lines would take twice as long.
struct alignas(64) IntegerBlock {
  std::int32_t numbers[kMxfp8.block_size] = {};
};

// kE4m3.units of each code is its significand shifted left. As 32-bit numbers, a row would crowd the cache.
struct alignas(64) SplitBlock {
  std::uint8_t significands[kMxfp8.block_size], shifts[kMxfp8.block_size];
};

// False if a code is NaN.
[[nodiscard]] bool decode_e4m3(std::span<const std::uint8_t> codes, SplitBlock* blocks);

// With an E4M3 value's 18 bits, a digit's 31 and a row's 20, this keeps a sum under 2^124.
inline constexpr int kMostScaleBits = 50;

// A row in MXFP8 as whole numbers, with zeros up to the end of its last block.
struct IntegerRow {
  std::vector<SplitBlock> units;
  std::span<const std::uint8_t> scales;
  int least_scale = 0, largest_scale = 0;
  bool has_nan = false;
};

// In units of the row's least scale, which the others may exceed by kMostScaleBits.
[[nodiscard]] __int128 multiply_blocks(const IntegerRow& a, const IntegerBlock* b);

}  // namespace fp4check
