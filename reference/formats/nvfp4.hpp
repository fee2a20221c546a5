// NVFP4: E2M1 values, an E4M3 scale for each 16, and one fp32 scale for the tensor.
#pragma once

#include <bit>
#include <cmath>

#include "reference/formats/format.hpp"

namespace fp4check {

namespace nvfp4 {

inline constexpr std::int64_t kBlockSize = 16;
inline constexpr auto kLargestValue = static_cast<float>(kE2m1.decode(kE2m1.largest()));
inline constexpr auto kLargestScale = static_cast<float>(kE4m3.decode(kE4m3.largest()));

// As kE2m1.encode, but without a branch, so that a loop over a block becomes SIMD.
inline Code encode_value(float number) {
  // Counts the midpoints not passed, so NaN gives +6. One below an even code is passed when it is only reached.
  const float x = std::abs(number);
  const int ahead = (x <= 0.25F) + (x < 0.75F) + (x <= 1.25F) + (x < 1.75F) + (x <= 2.5F) + (x < 3.5F) + (x <= 5.0F);
  const int negative = static_cast<int>(std::bit_cast<std::uint32_t>(number) >> 31) & static_cast<int>(number <= 0);
  return (kE2m1.largest() - ahead) | (negative * kE2m1.sign_bit());
}

inline float global_scale(float largest) {
  return largest == 0 ? 1 : std::max(largest / (kLargestScale * kLargestValue), std::numeric_limits<float>::min());
}

inline Code quantise_block(const float* numbers, float largest, float tensor_scale, MxRecipe /*recipe*/,
                           Code* __restrict codes) {
  const Code scale = std::max(kE4m3.encode(largest / (kLargestValue * tensor_scale)), kE4m3.least_positive());
  const float step = static_cast<float>(kE4m3.decode(scale)) * tensor_scale;
  for (std::int64_t j = 0; j < kBlockSize; ++j) codes[j] = encode_value(numbers[j] / step);
  return scale;
}

}  // namespace nvfp4

inline constexpr Format kNvfp4{"nvfp4", kE2m1, kE4m3, nvfp4::kBlockSize, nvfp4::global_scale, nvfp4::quantise_block};

}  // namespace fp4check
