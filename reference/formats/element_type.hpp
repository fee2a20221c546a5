// A floating-point type of up to eight bits, described by its fields. All else about it is derived from them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

namespace fp4check {

// The bits of one number: sign, exponent and mantissa, from high to low. Codes ascend with their magnitudes.
using Code = std::uint8_t;

class ElementType {
 public:
  struct Fields {
    int exponent_bits = 0, mantissa_bits = 0, bias = 0;
    bool has_sign = true;
    bool has_zero = true;  // And subnormals. Otherwise the least exponent is one like any other.
    bool has_nan = false;  // The code whose exponent and mantissa are all ones. There is no infinity.
  };

  constexpr explicit ElementType(Fields fields) : fields_(fields) {
    for (int code = 0; code < code_count(); ++code) {
      auto size = static_cast<double>(significand(code));
      for (int step = scale_exponent(code); step != 0; step += step < 0 ? 1 : -1) size *= step < 0 ? 0.5 : 2;
      if (is_nan(code)) size = std::numeric_limits<double>::quiet_NaN();
      numbers_[code] = is_negative(code) ? -size : size;
    }
  }

  constexpr int bits() const { return fields_.exponent_bits + fields_.mantissa_bits + (fields_.has_sign ? 1 : 0); }
  constexpr int code_count() const { return 1 << bits(); }
  constexpr int mantissa_bits() const { return fields_.mantissa_bits; }
  // Adding so many to a normal number's code doubles it.
  constexpr int codes_per_octave() const { return 1 << fields_.mantissa_bits; }
  constexpr int largest_mantissa() const { return codes_per_octave() - 1; }

  constexpr int least_normal_exponent() const { return (fields_.has_zero ? 1 : 0) - fields_.bias; }
  constexpr int least_exponent() const { return least_normal_exponent() - (fields_.has_zero ? mantissa_bits() : 0); }
  constexpr int largest_exponent() const { return (largest() >> mantissa_bits()) - fields_.bias; }

  constexpr Code sign_bit() const { return fields_.has_sign ? all_ones() + 1 : 0; }
  constexpr Code one() const { return fields_.bias << mantissa_bits(); }
  constexpr Code least_positive() const { return fields_.has_zero ? 1 : 0; }
  constexpr Code least_normal() const { return fields_.has_zero ? codes_per_octave() : 0; }
  constexpr Code largest() const { return all_ones() - (fields_.has_nan ? 1 : 0); }
  // The largest number, for a type that has no NaN.
  constexpr Code nan() const { return all_ones(); }
  // (1 + mantissa / codes_per_octave) * 2^exponent, with the exponent clamped. A subnormal loses the mantissa.
  constexpr Code power_of_two(int exponent, int mantissa = 0) const {
    exponent = std::clamp(exponent, least_exponent(), largest_exponent());
    if (exponent < least_normal_exponent()) return 1 << (exponent - least_exponent());
    return std::min<int>((exponent + fields_.bias) << mantissa_bits() | mantissa, largest());
  }

  constexpr Code magnitude(int code) const { return code & all_ones(); }
  constexpr Code negated(int code) const { return code ^ sign_bit(); }
  constexpr Code without_mantissa(int code) const { return code & ~largest_mantissa(); }
  constexpr bool is_negative(int code) const { return (code & sign_bit()) != 0; }
  constexpr bool is_nan(int code) const { return fields_.has_nan && magnitude(code) == all_ones(); }
  constexpr bool is_subnormal(int code) const { return magnitude(code) != 0 && magnitude(code) < least_normal(); }

  // Keeps the sign of zero, and NaN.
  constexpr double decode(int code) const { return numbers_[code]; }
  // Nearest, ties to even, saturating: the toolkit's conversions.
  [[nodiscard]] Code encode(double number) const;

  // The mantissa with its hidden bit, as a whole number.
  constexpr int significand(int code) const {
    return magnitude(code) < least_normal() ? magnitude(code) : codes_per_octave() | (code & largest_mantissa());
  }
  // The number as a count of the least positive one, for a type whose range fits. NaN gives 0.
  constexpr int units(int code) const {
    const int size = is_nan(code) ? 0 : significand(code) << (scale_exponent(code) - least_exponent());
    return is_negative(code) ? -size : size;
  }

 private:
  constexpr int all_ones() const { return (1 << (fields_.exponent_bits + fields_.mantissa_bits)) - 1; }
  // The number is its significand times two to this power.
  constexpr int scale_exponent(int code) const {
    return std::max((magnitude(code) >> mantissa_bits()) - fields_.bias, least_normal_exponent()) - mantissa_bits();
  }

  Fields fields_;
  std::array<double, 256> numbers_{};
};

}  // namespace fp4check
