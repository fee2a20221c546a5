// A floating-point type of up to 32 bits, described by its fields. All else about it is derived from them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>

#include "fp4check/kernel.h"

namespace fp4check {

// The bits of one number: sign, exponent and mantissa, from high to low. Codes ascend with their magnitudes.
using Code = std::uint32_t;

// As std::ldexp(1.0, exponent) for a normal result, but constexpr and inline.
constexpr double two_to(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

// Of the highest and the lowest bit of a normal double.
constexpr int exponent_of(double number) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(number) >> 52 & 0x7FF) - 1023;
}
constexpr int grain_of(double number) {
  return exponent_of(number) - 52 + std::countr_zero(std::bit_cast<std::uint64_t>(number) | std::uint64_t{1} << 52);
}

class ElementType {
 public:
  struct Fields {
    std::string_view name;
    fp4check_type id = FP4CHECK_E2M1X2;
    int exponent_bits = 0, mantissa_bits = 0, bias = 0;
    bool has_sign = true;
    bool has_zero = true;       // And subnormals. Otherwise the least exponent is one like any other.
    bool has_nan = false;       // The code whose exponent and mantissa are all ones.
    bool has_infinity = false;  // As in IEEE 754, the largest exponent is for it and for NaNs alone.
  };

  constexpr explicit ElementType(Fields fields) : fields_(fields) {
    for (Code code = 0; !is_wide() && code >> bits() == 0; ++code) numbers_[code] = compute(code);
  }

  constexpr std::string_view name() const { return fields_.name; }
  constexpr fp4check_type id() const { return fields_.id; }
  constexpr int bits() const { return fields_.exponent_bits + fields_.mantissa_bits + (fields_.has_sign ? 1 : 0); }
  // A wide type has too many codes to list.
  constexpr bool is_wide() const { return bits() > 8; }
  constexpr int code_count() const { return is_wide() ? 0 : 1 << bits(); }
  // Of one column of a tensor, which holds two codes where they have four bits.
  constexpr int column_bytes() const { return (bits() + 7) / 8; }
  constexpr int mantissa_bits() const { return fields_.mantissa_bits; }
  constexpr bool has_zero() const { return fields_.has_zero; }
  // Adding so many to a normal number's code doubles it.
  constexpr int codes_per_octave() const { return 1 << fields_.mantissa_bits; }
  constexpr int largest_mantissa() const { return codes_per_octave() - 1; }

  constexpr int least_normal_exponent() const { return (fields_.has_zero ? 1 : 0) - fields_.bias; }
  constexpr int least_exponent() const { return least_normal_exponent() - (fields_.has_zero ? mantissa_bits() : 0); }
  constexpr int largest_exponent() const { return static_cast<int>(largest() >> mantissa_bits()) - fields_.bias; }

  constexpr Code sign_bit() const { return fields_.has_sign ? all_ones() + 1 : 0; }
  constexpr Code one() const { return fields_.bias << mantissa_bits(); }
  constexpr Code least_positive() const { return fields_.has_zero ? 1 : 0; }
  constexpr Code least_normal() const { return fields_.has_zero ? codes_per_octave() : 0; }
  constexpr Code largest() const {
    return all_ones() - (fields_.has_infinity ? codes_per_octave() : static_cast<int>(fields_.has_nan));
  }
  // The largest number, for a type that has no NaN.
  constexpr Code nan() const { return all_ones(); }
  // (1 + mantissa / codes_per_octave) * 2^exponent, with the exponent clamped. A subnormal loses the mantissa.
  constexpr Code power_of_two(int exponent, Code mantissa = 0) const {
    exponent = std::clamp(exponent, least_exponent(), largest_exponent());
    if (exponent < least_normal_exponent()) return 1 << (exponent - least_exponent());
    return std::min<Code>((exponent + fields_.bias) << mantissa_bits() | mantissa, largest());
  }

  constexpr Code magnitude(Code code) const { return code & all_ones(); }
  constexpr Code negated(Code code) const { return code ^ sign_bit(); }
  constexpr Code without_mantissa(Code code) const { return code & ~largest_mantissa(); }
  constexpr bool is_negative(Code code) const { return (code & sign_bit()) != 0; }
  constexpr bool is_nan(Code code) const { return magnitude(code) > largest() + (fields_.has_infinity ? 1 : 0); }
  constexpr bool is_subnormal(Code code) const { return magnitude(code) != 0 && magnitude(code) < least_normal(); }

  // Keeps the sign of zero, and NaN.
  [[gnu::always_inline]] constexpr double decode(Code code) const {
    if (!wide_) return numbers_[code];
    const std::uint64_t size = code & magnitude_bits_;
    if (size - least_normal_ > normal_codes_) return code == 0 ? 0 : compute(code);
    // The fields of a normal number only have to move to their places in a double.
    return std::bit_cast<double>(((size << (52 - fields_.mantissa_bits)) + rebias_) | std::uint64_t{size != code}
                                                                                          << 63);
  }
  // Nearest, ties to even, saturating: the toolkit's conversions.
  [[nodiscard]] Code encode(double number) const;

  // A number is its significand, the mantissa with its hidden bit, times two to the power of its step.
  constexpr int significand(Code code) const {
    return static_cast<int>(magnitude(code) < least_normal() ? magnitude(code)
                                                             : codes_per_octave() | (code & largest_mantissa()));
  }
  constexpr int step_exponent(Code code) const {
    const auto field = static_cast<int>(magnitude(code) >> mantissa_bits());
    return std::max(field - fields_.bias, least_normal_exponent()) - mantissa_bits();
  }
  // The number as a count of the least positive one, for a type whose range fits. NaN gives 0.
  constexpr int units(Code code) const {
    const int size = is_nan(code) ? 0 : significand(code) << (step_exponent(code) - least_exponent());
    return is_negative(code) ? -size : size;
  }

 private:
  constexpr Code all_ones() const { return (Code{1} << (fields_.exponent_bits + fields_.mantissa_bits)) - 1; }
  constexpr double compute(Code code) const {
    double size = significand(code) * two_to(step_exponent(code));
    if (magnitude(code) > largest())
      size = is_nan(code) ? std::numeric_limits<double>::quiet_NaN() : std::numeric_limits<double>::infinity();
    return is_negative(code) ? -size : size;
  }

  Fields fields_;
  // Decoding is the inner loop of much, so it has these at hand.
  bool wide_ = is_wide();
  std::uint64_t magnitude_bits_ = all_ones(), least_normal_ = least_normal(),
                normal_codes_ = largest() - least_normal();
  std::uint64_t rebias_ = static_cast<std::uint64_t>(1023 - fields_.bias) << 52;
  std::array<double, 256> numbers_{};
};

inline constexpr ElementType kE2m1({.name = "E2M1", .exponent_bits = 2, .mantissa_bits = 1, .bias = 1});
inline constexpr ElementType kE4m3(
    {.name = "E4M3", .id = FP4CHECK_E4M3, .exponent_bits = 4, .mantissa_bits = 3, .bias = 7, .has_nan = true});
inline constexpr ElementType kE8m0({.name = "E8M0",
                                    .id = FP4CHECK_E8M0,
                                    .exponent_bits = 8,
                                    .bias = 127,
                                    .has_sign = false,
                                    .has_zero = false,
                                    .has_nan = true});

}  // namespace fp4check
