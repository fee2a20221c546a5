#include "emulator/ptx/types.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string>

#include "emulator/errors.hpp"

namespace fp4check::emulator {
namespace {

using enum TypeKind;

constexpr std::array kTypes = std::to_array<Type>({
    {"b32", kBits, 32},
    {"u32", kUnsigned, 32},
    {"s32", kSigned, 32},
    {"b64", kBits, 64},
    {"u64", kUnsigned, 64},
    {"s64", kSigned, 64},
    {"b16", kBits, 16},
    {"u16", kUnsigned, 16},
    {"s16", kSigned, 16},
    {"b8", kBits, 8},
    {"u8", kUnsigned, 8},
    {"s8", kSigned, 8},
    {"u4", kUnsigned, 4},
    {"s4", kSigned, 4},
    {"u2", kUnsigned, 2},
    {"s2", kSigned, 2},
    {"b128", kBits, 128},
    {"u16x2", kUnsigned, 32, 2},
    {"s16x2", kSigned, 32, 2},
    {"pred", kPredicate, 32},
    {"f32", kFloat, 32, 1, kF32},
    {"f32x2", kFloat, 64, 2, kF32},
    {"f64", kFloat, 64, 1, {11, 52}},
    {"tf32", kFloat, 32, 1, {8, 10}},
    {"f16", kFloat, 16, 1, kF16},
    {"f16x2", kFloat, 32, 2, kF16},
    {"bf16", kFloat, 16, 1, kBf16},
    {"bf16x2", kFloat, 32, 2, kBf16},
    {"e4m3x2", kFloat, 16, 2, {4, 3, Specials::kNanOnly}},
    {"e5m2x2", kFloat, 16, 2, {5, 2}},
    {"e2m3x2", kFloat, 16, 2, {2, 3, Specials::kNone}},
    {"e3m2x2", kFloat, 16, 2, {3, 2, Specials::kNone}},
    {"e2m1x2", kFloat, 8, 2, {2, 1, Specials::kNone}},
    {"ue8m0x2", kFloat, 16, 2, {8, 0, Specials::kNanOnly}},
});

constexpr int bias_of(FloatFormat format) { return (1 << (format.exponent_bits - 1)) - 1; }
constexpr std::uint32_t sign_of(FloatFormat format) { return 1U << (format.exponent_bits + format.mantissa_bits); }

constexpr std::uint32_t largest_of(FloatFormat format) {
  if (format.specials == Specials::kIeee) return sign_of(format) - (1U << format.mantissa_bits) - 1;
  return sign_of(format) - (format.specials == Specials::kNanOnly ? 2 : 1);
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52); }

}  // namespace

double decode(std::uint32_t bits, FloatFormat format) {
  const std::uint32_t magnitude = bits & (sign_of(format) - 1);
  const double sign = (bits & sign_of(format)) != 0 ? -1 : 1;
  if (magnitude > largest_of(format)) {
    return format.specials == Specials::kIeee && magnitude == largest_of(format) + 1 ? sign * INFINITY : NAN;
  }
  const int field = std::max(1, static_cast<int>(magnitude >> format.mantissa_bits));
  const std::uint32_t units = magnitude - (static_cast<std::uint32_t>(field - 1) << format.mantissa_bits);
  return sign * units * power_of_two(field - bias_of(format) - format.mantissa_bits);
}

std::uint32_t encode(double value, FloatFormat format, Rounding rounding, bool stay_finite) {
  if (std::isnan(value)) return sign_of(format) - 1;
  const bool negative = std::signbit(value);
  const bool outward = rounding == (negative ? Rounding::kDown : Rounding::kUp);
  const bool nearest = rounding == Rounding::kNearestEven;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023;
  const int field = std::max(1, exponent + bias_of(format));
  const double units = magnitude * power_of_two(format.mantissa_bits + bias_of(format) - field);
  double whole = std::floor(units);
  if (rounding == Rounding::kNearestEven) whole = std::nearbyint(units);
  if (outward) whole = std::ceil(units);
  std::uint64_t code =
      (static_cast<std::uint64_t>(field - 1) << format.mantissa_bits) + static_cast<std::uint64_t>(whole);
  if (code > largest_of(format)) {
    const bool infinite = !stay_finite && (nearest || outward || std::isinf(value));
    code = largest_of(format) + (infinite ? 1 : 0);
  }
  return static_cast<std::uint32_t>(code) | (negative ? sign_of(format) : 0);
}

const Type* find_type(std::string_view name) {
  const auto* type = std::ranges::find(kTypes, name, &Type::name);
  return type == kTypes.end() ? nullptr : type;
}

const Type& type_named(std::string_view name) {
  const Type* type = find_type(name);
  if (type == nullptr) throw Unsupported("the type ." + std::string(name));
  return *type;
}

}  // namespace fp4check::emulator
