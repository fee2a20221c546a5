// The OCP's microscaling formats: an E8M0 scale for each 32 values, and no scale for the tensor.
#pragma once

#include "reference/formats/format.hpp"

namespace fp4check {
namespace mx {

inline constexpr std::int64_t kBlockSize = 32;

// The specification's recipe, `floor`: the largest number lands in the values' last octave, where it may be clipped.
template <const ElementType& kValue>
Code quantise_block(const float* numbers, float largest, float /*global_scale*/, Code* codes) {
  const Code scale = kE8m0.power_of_two(exponent_of(largest) - kValue.largest_exponent());
  const double inverse = 1 / kE8m0.decode(scale);
  for (std::int64_t j = 0; j < kBlockSize; ++j) codes[j] = kValue.encode(numbers[j] * inverse);
  return scale;
}

}  // namespace mx

inline constexpr Format kMxfp4{"mxfp4", kE2m1, kE8m0, mx::kBlockSize, no_global_scale, mx::quantise_block<kE2m1>};
inline constexpr Format kMxfp8{"mxfp8", kE4m3, kE8m0, mx::kBlockSize, no_global_scale, mx::quantise_block<kE4m3>};

}  // namespace fp4check
