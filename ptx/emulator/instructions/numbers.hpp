// Steps that instructions of several kinds are put together from.
#pragma once

#include <functional>

#include "ptx/emulator/decode/decoding.hpp"

namespace fp4check::ptx::emulator {

template <typename Lambda, typename... Values>
Value apply_by_width(Decoding& d, Lambda lambda, Value first, Values... rest) {
  return first.is_wide() ? d.apply_as<U64>(lambda, first, rest...) : d.apply_as<U32>(lambda, first, rest...);
}

template <typename Lambda, typename... Values>
Value apply_by_sign(Decoding& d, bool is_signed, Lambda lambda, Value first, Values... rest) {
  if (!is_signed) return apply_by_width(d, lambda, first, rest...);
  return first.is_wide() ? d.apply_as<S64>(lambda, first, rest...) : d.apply_as<S32>(lambda, first, rest...);
}

template <typename Lambda, typename... Values>
Value apply_by_precision(Decoding& d, Lambda lambda, Value first, Values... rest) {
  return first.is_wide() ? d.apply_as<double>(lambda, first, rest...) : d.apply_as<float>(lambda, first, rest...);
}

// A constant as wide as `like`.
inline Value constant_like(Decoding& d, Value like, U64 bits) { return d.constant(bits, like.is_wide()); }

Value sum_of(Decoding& d, Value a, Value b);
Value bit_and(Decoding& d, Value a, Value b);
Value bit_or(Decoding& d, Value a, Value b);
Value bit_xor(Decoding& d, Value a, Value b);
Value inverted(Decoding& d, Value a);
Value chosen(Decoding& d, Value predicate, Value if_true, Value if_false);
// The instruction's .and, .or or .xor of the two.
Value combined(Decoding& d, Value a, Value b);
// `count` bits from `first` on, with garbage above them.
Value field_of(Decoding& d, Value whole, int first, int count);
// Two values of `bits` each, side by side.
Value joined(Decoding& d, Value low, Value high, int bits);

// For a packed type, the type of one of its two elements; else the type itself.
const Type& element_type(const Type& type);
Value element_of(Decoding& d, Value whole, const Type& type, int index);
// Calls `make` for each element of the type, and packs what it returns.
Value by_element(Decoding& d, const Type& type, const std::function<Value(int index)>& make);

// As the instruction's modifiers say. Nearest even if they do not.
Rounding rounding_of(const Decoding& d);
// The host rounds that way during the operations that `make` emits.
Value with_rounding(Decoding& d, Rounding rounding, const std::function<Value()>& make);

// Subnormal elements become zeros if the instruction has .ftz.
Value flushed(Decoding& d, Value value, const Type& type);
// For a float or a double: the instruction's .sat or .relu.
Value clamped(Decoding& d, Value value);
// An f16 or bf16 as a float; floats and doubles stay.
Value to_number(Decoding& d, Value value, const Type& type);
// A float or double in the format of the type's elements.
Value to_format(Decoding& d, Value number, const Type& type, Rounding rounding = Rounding::kNearestEven,
                bool stay_finite = false);
Value to_double(Decoding& d, Value number);

// From the bits of a float.
[[gnu::always_inline]] inline U32 nearest_bf16(U32 bits) {
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// For both halves of each word, rounded to nearest.
Value fused_halves(Decoding& d, FloatFormat format, Value a, Value b, Value c);
Value half_to_float(Decoding& d, Value half);
Value float_to_half(Decoding& d, Value number);

}  // namespace fp4check::ptx::emulator
