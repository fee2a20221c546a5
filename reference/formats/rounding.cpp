// Rounding to an element type and to an output type.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "reference/formats/element_type.hpp"
#include "reference/formats/outputs.hpp"

namespace fp4check {
namespace {

// significand * 2^exponent
struct Magnitude {
  std::uint64_t significand;
  int exponent;
};

constexpr int kMaxSignificandBits = 62;

// The magnitude of a finite number, read from its bits so that no floating-point mode matters.
template <typename Bits, typename Float>
Magnitude magnitude_of(Float value) {
  constexpr int kFractionBits = std::numeric_limits<Float>::digits - 1;
  constexpr int kSubnormalExponent = std::numeric_limits<Float>::min_exponent - 1 - kFractionBits;
  constexpr Bits kHiddenBit = Bits{1} << kFractionBits;
  const auto bits = std::bit_cast<Bits>(std::abs(value));
  const auto field = static_cast<int>(bits >> kFractionBits);
  if (field == 0) return {bits, kSubnormalExponent};
  return {(bits & (kHiddenBit - 1)) | kHiddenBit, kSubnormalExponent + field - 1};
}

// The nearest code, ties to even, of a format whose exponent field has no end. Codes ascend with their values, so a
// carry needs no care and overflow is one comparison for the caller.
std::uint64_t nearest_code(Magnitude value, int precision, int min_exponent) {
  if (value.significand == 0) return 0;
  const int top_bit = value.exponent + 63 - std::countl_zero(value.significand);
  const int binade = std::max(top_bit, min_exponent);
  const std::uint64_t base = static_cast<std::uint64_t>(binade - min_exponent) << (precision - 1);
  const int dropped = binade - (precision - 1) - value.exponent;
  if (dropped <= 0) return base + (value.significand << -dropped);
  if (dropped > kMaxSignificandBits) return 0;
  const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
  const std::uint64_t odd = (value.significand >> dropped) & 1;
  return base + ((value.significand + half - 1 + odd) >> dropped);
}

constexpr OutputBits sign_bit(const FloatFormat& format) { return OutputBits{1} << (format.bytes * 8 - 1); }
constexpr OutputBits hidden_bit(const FloatFormat& format) { return OutputBits{1} << (format.precision - 1); }
constexpr OutputBits infinity_bits(const FloatFormat& format) { return sign_bit(format) - hidden_bit(format); }

OutputBits encode_output(bool negative, Magnitude value, OutputType type) {
  const FloatFormat format = format_of(type);
  const std::uint64_t code = nearest_code(value, format.precision, format.min_exponent);
  const auto clamped = static_cast<OutputBits>(std::min<std::uint64_t>(code, infinity_bits(format)));
  return clamped | (static_cast<OutputBits>(negative) * sign_bit(format));
}

}  // namespace

Code ElementType::encode(double number) const {
  if (std::isnan(number)) return nan();
  const Magnitude saturated = magnitude_of<std::uint64_t>(std::clamp(std::abs(number), decode(0), decode(largest())));
  const std::uint64_t code = nearest_code(saturated, mantissa_bits() + 1, least_normal_exponent());
  // nearest_code counts a first octave of subnormals.
  return (code - (fields_.has_zero ? 0 : codes_per_octave())) | (std::signbit(number) ? sign_bit() : 0);
}

double decode(OutputBits bits, OutputType type) {
  if (type == OutputType::kF32) return std::bit_cast<float>(bits);
  if (type == OutputType::kBf16) return std::bit_cast<float>(bits << 16);
  const OutputBits field = (bits >> 10) & 31;
  const OutputBits fraction = bits & 1023;
  double magnitude = std::numeric_limits<double>::quiet_NaN();
  if (field == 0) {
    magnitude = fraction * 0x1p-24;
  } else if (field < 31) {
    magnitude = static_cast<double>(std::int64_t{1024 + fraction} << field) * 0x1p-25;
  } else if (fraction == 0) {
    magnitude = std::numeric_limits<double>::infinity();
  }
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

OutputBits quiet_nan(OutputType type) {
  const FloatFormat format = format_of(type);
  return infinity_bits(format) | (hidden_bit(format) >> 1);
}

OutputBits round_to_output(double value, OutputType type) {
  if (std::isnan(value)) return quiet_nan(type);
  // The bits of infinity read as 2^1024, which overflows every output type.
  return encode_output(std::signbit(value), magnitude_of<std::uint64_t>(value), type);
}

Part part_of(double number) {
  const auto [size, exponent] = magnitude_of<std::uint64_t>(number);
  return {static_cast<std::int64_t>(std::signbit(number) ? 0 - size : size), size == 0 ? 0 : exponent};
}

OutputBits round_sum_to_output(Part part, float alpha, OutputType type) {
  const std::int64_t sum = part.significand;
  if (!std::isfinite(alpha)) return round_to_output(static_cast<double>(sum) * alpha, type);
  const Magnitude factor = magnitude_of<std::uint32_t>(alpha);
  const auto sum_bits = static_cast<std::uint64_t>(sum);
  const __uint128_t product = __uint128_t{sum < 0 ? 0 - sum_bits : sum_bits} * factor.significand;
  // Bits beyond the top 62 can only break a tie, so one sticky bit stands for them all.
  const int excess = 64 - std::countl_zero(static_cast<std::uint64_t>(product >> kMaxSignificandBits));
  const bool sticky = (static_cast<std::uint64_t>(product) & ((std::uint64_t{1} << excess) - 1)) != 0;
  const Magnitude value{static_cast<std::uint64_t>(product >> excess) | static_cast<std::uint64_t>(sticky),
                        factor.exponent + excess + part.exponent};
  return encode_output((sum < 0) != std::signbit(alpha), value, type);
}

}  // namespace fp4check
