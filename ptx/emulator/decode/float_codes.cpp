#include "ptx/emulator/decode/float_codes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fp4check::ptx::emulator {
namespace {

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52); }

}  // namespace

double decode(std::uint32_t bits, FloatFormat format) {
  const std::uint32_t magnitude = bits & (format.sign_mask() - 1);
  const double sign = (bits & format.sign_mask()) != 0 ? -1 : 1;
  if (magnitude > format.largest()) {
    return format.specials == Specials::kIeee && magnitude == format.largest() + 1 ? sign * INFINITY : NAN;
  }
  const int field = std::max(1, static_cast<int>(magnitude >> format.mantissa_bits));
  const std::uint32_t units = magnitude - (static_cast<std::uint32_t>(field - 1) << format.mantissa_bits);
  return sign * units * power_of_two(field - format.bias() - format.mantissa_bits);
}

std::uint32_t encode(double value, FloatFormat format, Rounding rounding, bool stay_finite) {
  if (std::isnan(value)) return format.sign_mask() - 1;
  const bool negative = std::signbit(value);
  const bool outward = rounding == (negative ? Rounding::kDown : Rounding::kUp);
  const bool nearest = rounding == Rounding::kNearestEven;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023;
  const int field = std::max(1, exponent + format.bias());
  const double units = magnitude * power_of_two(format.mantissa_bits + format.bias() - field);
  double whole = std::floor(units);
  if (nearest) whole = std::nearbyint(units);
  if (outward) whole = std::ceil(units);
  std::uint64_t code =
      (static_cast<std::uint64_t>(field - 1) << format.mantissa_bits) + static_cast<std::uint64_t>(whole);
  if (code > format.largest()) {
    const bool infinite = !stay_finite && (nearest || outward || std::isinf(value));
    code = format.largest() + (infinite ? 1 : 0);
  }
  return static_cast<std::uint32_t>(code) | (negative ? format.sign_mask() : 0);
}

std::uint64_t bits_of(const Operand& number, const Type& type) {
  if (type.kind == TypeKind::kPredicate) return number.value != 0 ? 0xFFFFFFFF : 0;
  const bool is_single = number.kind == Operand::Kind::kSingle;
  if (number.kind == Operand::Kind::kInteger || !type.is_float() || (is_single && type.bits == 32)) return number.value;
  const double value =
      is_single ? std::bit_cast<float>(static_cast<std::uint32_t>(number.value)) : std::bit_cast<double>(number.value);
  return type.is_wide() ? std::bit_cast<std::uint64_t>(value) : encode(value, type.format, Rounding::kNearestEven);
}

}  // namespace fp4check::ptx::emulator
