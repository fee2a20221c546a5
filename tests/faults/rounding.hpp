// Roundings to the formats that the planted kernels accumulate and store in.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace fp4check::planted {

struct Format {
  int precision;  // Significant bits.
  int min_exponent;
  double largest;
};

inline constexpr Format kF16{11, -14, 65504};
inline constexpr Format kBf16{8, -126, 0x1.FEp127};
inline constexpr Format kF32{24, -126, std::numeric_limits<float>::max()};

// The distance between the numbers of `format` around `value`.
inline double spacing(const Format& format, double value) {
  const int exponent = static_cast<int>((std::bit_cast<std::uint64_t>(value) >> 52) & 0x7FF) - 1023;
  const int biased = std::max(exponent, format.min_exponent) - (format.precision - 1) + 1023;
  return std::bit_cast<double>(static_cast<std::uint64_t>(biased) << 52);
}

// Ties go to even, and what is too large to infinity.
inline double round_to(const Format& format, double value) {
  if (!std::isfinite(value)) return value;
  const double shifter = spacing(format, value) * 0x1.8p52;  // Adding it pushes the unwanted bits out of a double.
  const double rounded = (value + shifter) - shifter;
  return std::abs(rounded) > format.largest ? rounded * std::numeric_limits<double>::infinity() : rounded;
}

inline double truncate_to(const Format& format, double value) {
  const double step = spacing(format, value);
  return std::trunc(value / step) * step;
}

// sum * alpha, rounded to odd, so that a later rounding to an output type acts as the only one.
inline double product_to_odd(long double sum, float alpha) {
  static_assert(std::numeric_limits<long double>::digits >= 64, "A row's exact sum takes 63 bits");
  const long double head = static_cast<float>(sum);
  const long double high = head * alpha;
  const long double low = (sum - head) * alpha;
  const long double product = high + low;
  const auto nearest = static_cast<double>(product);
  const long double lost = (product - nearest) + ((high - product) + low);
  if (lost == 0 || (std::bit_cast<std::uint64_t>(nearest) & 1) != 0) return nearest;
  return std::nextafter(nearest, lost > 0 ? HUGE_VAL : -HUGE_VAL);
}

// `value` must be a number of the format, infinity or NaN.
inline std::uint16_t f16_bits(double value) {
  if (std::isnan(value)) return 0x7E00;
  // This factor moves fp16's exponents, subnormal ones too, to the bottom of a double's.
  const std::uint64_t magnitude =
      std::isinf(value) ? 0x7C00 : std::bit_cast<std::uint64_t>(std::abs(value) * 0x1p-1008) >> 42;
  return static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? 0x8000U : 0U));
}

inline std::uint16_t bf16_bits(double value) {
  return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> 16);
}

}  // namespace fp4check::planted
