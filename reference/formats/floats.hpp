// Plain floating-point numbers with no scales, as activations often are.
#pragma once

#include "reference/formats/format.hpp"

namespace fp4check {
namespace floats {

constexpr ElementType ieee(std::string_view name, fp4check_type id, int exponent_bits, int mantissa_bits) {
  return ElementType({.name = name,
                      .id = id,
                      .exponent_bits = exponent_bits,
                      .mantissa_bits = mantissa_bits,
                      .bias = (1 << (exponent_bits - 1)) - 1,
                      .has_nan = true,
                      .has_infinity = true});
}

inline constexpr ElementType kHalf = ieee("f16", FP4CHECK_F16, 5, 10);
inline constexpr ElementType kBrainFloat = ieee("bf16", FP4CHECK_BF16, 8, 7);
inline constexpr ElementType kSingle = ieee("f32", FP4CHECK_F32, 8, 23);

constexpr Format unscaled(const ElementType& value) {
  return {value.name(), value, kE8m0, 1, no_global_scale, nullptr, false};
}

}  // namespace floats

inline constexpr Format kF16Values = floats::unscaled(floats::kHalf);
inline constexpr Format kBf16Values = floats::unscaled(floats::kBrainFloat);
inline constexpr Format kF32Values = floats::unscaled(floats::kSingle);

}  // namespace fp4check
