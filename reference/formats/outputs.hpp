// The types of an output, and the one rounding that turns an exact sum into one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace fp4check {

enum class OutputType : std::uint8_t { kF16, kBf16, kF32 };

struct FloatFormat {
  std::string_view name;  // As a contract spells it.
  int bytes;
  int precision;     // Significant bits, the hidden one included.
  int min_exponent;  // The smallest normal number is 2^min_exponent.
  double max_finite;
};

constexpr FloatFormat format_of(OutputType type) {
  constexpr std::array kOutputFormats{FloatFormat{"f16", 2, 11, -14, 65504.0},
                                      FloatFormat{"bf16", 2, 8, -126, 0x1.FEp127},
                                      FloatFormat{"f32", 4, 24, -126, 0x1.FFFFFEp127}};
  return kOutputFormats[static_cast<std::size_t>(type)];
}

// The bits of one output, in the low half for the 16-bit types.
using OutputBits = std::uint32_t;

[[nodiscard]] double decode(OutputBits bits, OutputType type);
[[nodiscard]] OutputBits quiet_nan(OutputType type);

// Rounds once, to nearest even; what is too large becomes infinity.
[[nodiscard]] OutputBits round_to_output(double value, OutputType type);

// significand * 2^exponent
struct Part {
  std::int64_t significand = 0;
  int exponent = 0;
};

// Of a finite number.
[[nodiscard]] Part part_of(double number);

// Rounds sum * alpha in the same way. The product is formed exactly.
[[nodiscard]] OutputBits round_sum_to_output(Part sum, float alpha, OutputType type);

}  // namespace fp4check
