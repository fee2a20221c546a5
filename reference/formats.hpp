// The number formats of NVFP4, and the one rounding that turns an exact sum into an output.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace fp4check {

inline constexpr std::int64_t kBlockSize = 16;  // Elements that share one scale.
inline constexpr std::int64_t kElementsPerByte = 2;
inline constexpr std::int64_t kBlockBytes = kBlockSize / kElementsPerByte;

struct E2m1 {
  std::uint8_t bits;  // Low nibble: sign, 2 exponent bits, 1 mantissa bit.
  friend bool operator==(E2m1, E2m1) = default;
};

struct E4m3 {
  std::uint8_t bits;  // No infinities; 0x7F and 0xFF are NaN.
  friend bool operator==(E4m3, E4m3) = default;
};

inline constexpr E2m1 kValueOne{0x2};
inline constexpr E2m1 kValueMax{0x7};  // 6
inline constexpr E4m3 kScaleOne{0x38};
inline constexpr E4m3 kScaleMax{0x7E};  // 448
inline constexpr E4m3 kScaleNan{0x7F};

// A value is a whole number of 2^-1 and a scale of 2^-9, so a term a * sfa * b * sfb is one of 2^-20.
inline constexpr int kTermFractionBits = 20;

// Twice the value: -12 to 12.
constexpr int units(E2m1 value) {
  constexpr std::array kMagnitudes{0, 1, 2, 3, 4, 6, 8, 12};
  const int magnitude = kMagnitudes[value.bits & 7U];
  return (value.bits & 8U) != 0 ? -magnitude : magnitude;
}

constexpr bool is_nan(E4m3 scale) { return (scale.bits & 0x7FU) == 0x7FU; }

// 512 times the scale: -229,376 to 229,376. The sign bit negates. NaN gives 0.
constexpr int units(E4m3 scale) {
  if (is_nan(scale)) return 0;
  const int exponent = (scale.bits >> 3) & 15;
  const int mantissa = scale.bits & 7;
  const int magnitude = exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1);
  return (scale.bits & 0x80U) != 0 ? -magnitude : magnitude;
}

// These keep the sign of zero, and NaN.
[[nodiscard]] double decode(E2m1 value);
[[nodiscard]] double decode(E4m3 scale);

// Nearest, ties to even, saturating: the toolkit's conversions.
[[nodiscard]] E4m3 to_e4m3(float value);

// Inline and without a branch, so that a loop over a block becomes SIMD.
[[nodiscard]] inline E2m1 to_e2m1(float value) {
  // Counts the midpoints not passed, so NaN gives +6. One below an even code is passed when it is only reached.
  const float x = std::abs(value);
  const int ahead = (x <= 0.25F) + (x < 0.75F) + (x <= 1.25F) + (x < 1.75F) + (x <= 2.5F) + (x < 3.5F) + (x <= 5.0F);
  const int negative = static_cast<int>(std::bit_cast<std::uint32_t>(value) >> 31) & static_cast<int>(value <= 0);
  return {static_cast<std::uint8_t>((kValueMax.bits - ahead) | (negative << 3))};
}

enum class OutputType : std::uint8_t { kF16, kBf16, kF32 };

struct FloatFormat {
  std::string_view name;  // As a contract spells it.
  int bytes;
  int precision;     // Significant bits, the hidden one included.
  int min_exponent;  // The smallest normal number is 2^min_exponent.
  double max_finite;
};

constexpr FloatFormat format_of(OutputType type) {
  constexpr std::array kFormats{FloatFormat{"f16", 2, 11, -14, 65504.0}, FloatFormat{"bf16", 2, 8, -126, 0x1.FEp127},
                                FloatFormat{"f32", 4, 24, -126, 0x1.FFFFFEp127}};
  return kFormats[static_cast<std::size_t>(type)];
}

// The bits of one output, in the low half for the 16-bit types.
using OutputBits = std::uint32_t;

[[nodiscard]] double decode(OutputBits bits, OutputType type);
[[nodiscard]] OutputBits quiet_nan(OutputType type);

// Rounds once, to nearest even; what is too large becomes infinity.
[[nodiscard]] OutputBits round_to_output(double value, OutputType type);

// The same for sum * 2^-20 * alpha, whose product is formed exactly.
[[nodiscard]] OutputBits round_sum_to_output(std::int64_t sum, float alpha, OutputType type);

}  // namespace fp4check
