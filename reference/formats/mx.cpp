#include "reference/formats/mx.hpp"

#include "reference/formats/nvfp4.hpp"

namespace fp4check::mx {
namespace {

Code scale_for(float largest, const ElementType& value, MxRecipe recipe) {
  const int exponent = exponent_of(largest);
  const double significand = largest * two_to(-exponent);
  const double largest_significand = value.decode(value.largest()) * two_to(-value.largest_exponent());
  const bool goes_up = (recipe == MxRecipe::kRceil && significand > largest_significand) ||
                       (recipe == MxRecipe::kCeil && significand > 1) ||
                       (recipe == MxRecipe::kEven && significand >= 2 - two_to(-value.mantissa_bits() - 1));
  return kE8m0.power_of_two(exponent - value.largest_exponent() + (goes_up ? 1 : 0));
}

// As kE4m3.encode for a finite number, but without a branch, so that a loop over a block becomes SIMD.
Code encode_e4m3(float number) {
  constexpr int kDropped = 23 - kE4m3.mantissa_bits();
  constexpr auto kLargest = std::bit_cast<std::int32_t>(static_cast<float>(kE4m3.decode(kE4m3.largest())));
  constexpr auto kLeastNormal = std::bit_cast<std::int32_t>(static_cast<float>(kE4m3.decode(kE4m3.least_normal())));
  // The step of fp32 here is that of E4M3's subnormals, so adding this rounds to one of them.
  constexpr auto kCoarse = static_cast<float>(two_to(kE4m3.least_exponent() + 23));
  const std::int32_t size = std::min(std::bit_cast<std::int32_t>(std::abs(number)), kLargest);
  const std::int32_t rounded = size + (1 << (kDropped - 1)) - 1 + (size >> kDropped & 1);
  const std::int32_t normal = (rounded >> kDropped) - (kLeastNormal >> kDropped) + kE4m3.codes_per_octave();
  const std::int32_t subnormal =
      std::bit_cast<std::int32_t>(std::abs(number) + kCoarse) - std::bit_cast<std::int32_t>(kCoarse);
  const std::int32_t is_small = -static_cast<std::int32_t>(size < kLeastNormal);
  return (subnormal & is_small) | (normal & ~is_small) | (std::bit_cast<Code>(number) >> 31) * kE4m3.sign_bit();
}

template <auto kEncode>
Code encode_block(const float* numbers, Code scale, Code* __restrict codes) {
  const auto inverse = static_cast<float>(1 / kE8m0.decode(scale));
  for (std::int64_t j = 0; j < kBlockSize; ++j) codes[j] = kEncode(numbers[j] * inverse);
  return scale;
}

}  // namespace

Code quantise_fp4_block(const float* numbers, float largest, float /*global_scale*/, MxRecipe recipe, Code* codes) {
  return encode_block<nvfp4::encode_value>(numbers, scale_for(largest, kE2m1, recipe), codes);
}

Code quantise_fp8_block(const float* numbers, float largest, float /*global_scale*/, MxRecipe recipe, Code* codes) {
  return encode_block<encode_e4m3>(numbers, scale_for(largest, kE4m3, recipe), codes);
}

}  // namespace fp4check::mx
