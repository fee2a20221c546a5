#include "ptx/emulator/instructions/numbers.hpp"

#include <array>
#include <cfenv>

namespace fp4check::ptx::emulator {
namespace {

void set_rounding(const Op& op, Warp& /*warp*/, void* /*result*/) { std::fesetround(static_cast<int>(op.value)); }

Value flushed_element(Decoding& d, Value value, U64 exponent_field, U64 mantissa_field) {
  return apply_by_width(
      d,
      []<typename T>(T bits, T exponent, T mantissa) -> T { return (bits & exponent) == 0 ? bits & ~mantissa : bits; },
      value, constant_like(d, value, exponent_field), constant_like(d, value, mantissa_field));
}

}  // namespace

Value sum_of(Decoding& d, Value a, Value b) {
  return apply_by_width(d, []<typename T>(T x, T y) { return x + y; }, a, b);
}
Value bit_and(Decoding& d, Value a, Value b) {
  return apply_by_width(d, []<typename T>(T x, T y) { return x & y; }, a, b);
}
Value bit_or(Decoding& d, Value a, Value b) {
  return apply_by_width(d, []<typename T>(T x, T y) { return x | y; }, a, b);
}
Value bit_xor(Decoding& d, Value a, Value b) {
  return apply_by_width(d, []<typename T>(T x, T y) { return x ^ y; }, a, b);
}
Value inverted(Decoding& d, Value a) { return bit_xor(d, a, constant_like(d, a, ~U64{0})); }

Value chosen(Decoding& d, Value predicate, Value if_true, Value if_false) {
  return apply_by_width(
      d, []<typename T>(T x, T y, U32 holds) { return holds != 0 ? x : y; }, if_true, if_false, predicate);
}

Value combined(Decoding& d, Value a, Value b) {
  if (d.has("and")) return bit_and(d, a, b);
  return d.has("or") ? bit_or(d, a, b) : bit_xor(d, a, b);
}

Value field_of(Decoding& d, Value whole, int first, int count) {
  if (first == 0) return count == 64 ? whole : d.narrowed(whole);
  return apply_by_width(
      d, []<typename T>(T bits, T shift) { return static_cast<U32>(bits >> shift); }, whole,
      constant_like(d, whole, first));
}

Value joined(Decoding& d, Value low, Value high, int bits) {
  if (bits == 32) return d.apply([](U32 x, U32 y) { return x | U64{y} << 32; }, low, high);
  return d.apply([](U32 x, U32 y, U32 shift) { return (x & ~(~0U << shift)) | y << shift; }, low, high, d.word(bits));
}

const Type& element_type(const Type& type) {
  return type_named(type.name.substr(0, type.name.size() - (type.count == 1 ? 0 : 2)));
}

Value element_of(Decoding& d, Value whole, const Type& type, int index) {
  const int bits = type.bits / type.count;
  return field_of(d, whole, index * bits, bits);
}

Value by_element(Decoding& d, const Type& type, const std::function<Value(int index)>& make) {
  const Value low = make(0);
  return type.count == 1 ? low : joined(d, low, make(1), type.bits / 2);
}

Rounding rounding_of(const Decoding& d) {
  const int direction = d.which({"rz", "rm", "rp", "rzi", "rmi", "rpi"});
  return direction < 0 ? Rounding::kNearestEven : static_cast<Rounding>(1 + direction % 3);
}

Value with_rounding(Decoding& d, Rounding rounding, const std::function<Value()>& make) {
  constexpr std::array<U64, 4> kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (rounding == Rounding::kNearestEven) return make();
  d.act({.run = set_rounding, .value = kModes.at(static_cast<std::size_t>(rounding))});
  const Value value = make();
  d.act({.run = set_rounding, .value = kModes[0]});
  return value;
}

Value flushed(Decoding& d, Value value, const Type& type) {
  if (!d.has("ftz") || !type.is_float()) return value;
  const U64 mantissa = (U64{1} << type.format.mantissa_bits) - 1;
  const U64 exponent = ((U64{1} << type.format.exponent_bits) - 1) << type.format.mantissa_bits;
  for (int shift = 0; shift < type.bits; shift += type.bits / type.count) {
    value = flushed_element(d, value, exponent << shift, mantissa << shift);
  }
  return value;
}

Value clamped(Decoding& d, Value value) {
  if (d.has("sat"))
    return apply_by_precision(d, []<typename T>(T x) -> T { return x > 0 ? (x < 1 ? x : 1) : 0; }, value);
  if (d.has("relu")) return apply_by_precision(d, []<typename T>(T x) -> T { return x <= 0 ? 0 : x; }, value);
  return value;
}

Value to_number(Decoding& d, Value value, const Type& type) {
  if (type.format == kBf16) return d.apply([](U32 bits) { return bits << 16; }, value);
  return type.format == kF16 ? half_to_float(d, value) : value;
}

Value to_double(Decoding& d, Value number) {
  return number.is_wide() ? number : d.apply([](float x) { return double{x}; }, number);
}

Value to_format(Decoding& d, Value number, const Type& type, Rounding rounding, bool stay_finite) {
  if (type.format.mantissa_bits > kF32.mantissa_bits) return to_double(d, number);
  if (type.format == kF32 && !number.is_wide()) return number;
  if (type.format == kF32) {
    return with_rounding(d, rounding, [&] { return d.apply([](double x) { return static_cast<float>(x); }, number); });
  }
  if (!number.is_wide() && rounding == Rounding::kNearestEven && !stay_finite) {
    if (type.format == kF16) return float_to_half(d, number);
    if (type.format == kBf16) return d.apply([](U32 bits) { return nearest_bf16(bits); }, number);
  }
  return d.apply([](double x, const FloatFormat* format, U32 how,
                    U32 finite) { return encode(x, *format, static_cast<Rounding>(how), finite != 0); },
                 to_double(d, number), d.pointer(&type.format), d.word(static_cast<U32>(rounding)),
                 d.word(stay_finite));
}

}  // namespace fp4check::ptx::emulator
