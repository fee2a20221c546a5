// What a kernel says that it may round to on the way to an output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "reference/formats/outputs.hpp"

namespace fp4check {

// From the fewest bits to the most.
enum class Accumulator : std::uint8_t { kBf16, kFp16, kFp32, kExact };

constexpr std::string_view name_of(Accumulator accumulator) {
  constexpr std::array<std::string_view, 4> kNames{"bf16", "fp16", "fp32", "exact"};
  return kNames[static_cast<std::size_t>(accumulator)];
}

// An exact one has the range of fp32 at least.
constexpr FloatFormat format_of(Accumulator accumulator) {
  if (accumulator == Accumulator::kBf16) return format_of(OutputType::kBf16);
  return format_of(accumulator == Accumulator::kFp16 ? OutputType::kF16 : OutputType::kF32);
}

constexpr bool has_16_bits(Accumulator accumulator) { return accumulator < Accumulator::kFp32; }

// Anything smaller may be lost. fp16 hardware always has subnormals; other code is often built to flush them.
constexpr int finest_exponent(const FloatFormat& format) {
  constexpr FloatFormat kFp16 = format_of(OutputType::kF16);
  return format.min_exponent == kFp16.min_exponent ? kFp16.min_exponent + 1 - kFp16.precision : format.min_exponent;
}

struct Rounding {
  Accumulator accumulator = Accumulator::kFp32;
  std::int64_t output_roundings = 1;  // The last, the store, included.

  // The bits of a sum that are safe from every rounding but the last.
  constexpr int precision(OutputType output) const {
    constexpr int kExactBits = 62;
    const int bits = accumulator == Accumulator::kExact ? kExactBits : format_of(accumulator).precision;
    return output_roundings == 1 ? bits : std::min(bits, format_of(output).precision);
  }
  // Whether a sum may pass through fp16, whose range is small.
  constexpr bool has_fp16_range(OutputType output) const {
    return accumulator == Accumulator::kFp16 || (output_roundings > 1 && output == OutputType::kF16);
  }
};

}  // namespace fp4check
