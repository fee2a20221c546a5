#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator::conversions {
namespace {

S64 least_of(const Type& type) { return type.is_signed() ? static_cast<S64>(~U64{0} << (type.bits - 1)) : 0; }
U64 greatest_of(const Type& type) { return ~U64{0} >> (64 - type.bits + (type.is_signed() ? 1 : 0)); }

Value fitted(Decoding& d, Value wide, const Type& type) { return type.is_wide() ? wide : d.narrowed(wide); }

Value saturated(Decoding& d, Value value, bool is_signed, const Type& to) {
  constexpr auto kClamp = [](S64 x, U32 has_sign, S64 least, U64 greatest) {
    return has_sign != 0 && x < 0 ? static_cast<U64>(std::max(x, least)) : std::min(static_cast<U64>(x), greatest);
  };
  return fitted(
      d, d.apply(kClamp, d.widened(value, is_signed), d.word(is_signed), d.wide(least_of(to)), d.wide(greatest_of(to))),
      to);
}

// .ftz applies to f32 alone.
Value flushed_single(Decoding& d, Value value, const Type& type) {
  return type.format == kF32 ? flushed(d, value, type) : value;
}

Value source_number(Decoding& d) {
  return to_number(d, flushed_single(d, d.source(1, d.type(1)), d.type(1)), d.type(1));
}

Value whole_number(Decoding& d, Value number) {
  return with_rounding(d, rounding_of(d), [&] {
    return apply_by_precision(d, []<typename T>(T x) { return std::nearbyint(x); }, number);
  });
}

// A power of two with no sign and no zero: 0 stands for 2^-127.
U32 to_ue8m0(U32 bits, U32 rounds_up, U32 stay_finite) {
  const U32 magnitude = bits & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) return 0xFF;
  const bool is_above = (magnitude & 0x7FFFFF) != 0 && magnitude > 0x400000;
  return std::min((magnitude >> 23) + (rounds_up != 0 && is_above ? 1 : 0), stay_finite != 0 ? 0xFEU : 0xFFU);
}

Value to_element(Decoding& d, Value number) {
  const Type& type = d.type();
  if (type.format.mantissa_bits > 0) return to_format(d, clamped(d, number), type, rounding_of(d), d.has("satfinite"));
  return d.apply([](U32 bits, U32 up, U32 finite) { return to_ue8m0(bits, up, finite); }, number, d.word(d.has("rp")),
                 d.word(d.has("satfinite")));
}

// Works on the bits as GPUs do, so a NaN keeps its payload and is saturated too.
Value to_tf32_by_adding(Decoding& d) {
  constexpr auto kRound = [](U32 bits, U32 stay_finite) {
    const auto is_special = [](U32 x) { return (x & 0x7F800000) == 0x7F800000; };
    const U32 rounded = (is_special(bits) ? bits : bits + 0x1000) & ~0x1FFFU;
    return stay_finite != 0 && is_special(rounded) ? rounded - 0x2000 : rounded;
  };
  return d.apply(kRound, d.source(1, d.type(1)), d.word(d.has("satfinite")));
}

using ByteTable = std::array<U32, 256>;

// From a byte to the 16 bits of its element or, for E2M1, to both of its elements. It lives as long as the program.
const ByteTable& table_for(const Type& type, bool relu) {
  static std::mutex mutex;
  static std::map<std::pair<const Type*, bool>, ByteTable> tables;
  const auto element = [&](U32 code) -> U32 {
    if (type.format.mantissa_bits == 0) return code == 0xFF ? 0x7FFF : std::max(code << 7, 0x40U);
    const double value = decode(code, type.format);
    return encode(relu && value <= 0 ? 0 : value, kF16, Rounding::kNearestEven);
  };
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = tables.try_emplace({&type, relu});
  for (U32 byte = 0; is_new && byte < 256; ++byte) {
    entry->second[byte] = type.bits == 8 ? element(byte % 16) | element(byte / 16) << 16 : element(byte);
  }
  return entry->second;
}

void look_up_bytes(const Op& op, Warp& warp, void* result) {
  const U32* table = reinterpret_cast<const U32*>(op.value);
  const U32* words = warp.row<U32>(op.slots[1]);
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) static_cast<U32*>(result)[lane] = table[words[lane] & 0xFF];
}

}  // namespace

void between_integers(Decoding& d) {
  const Type& from = d.type(1);
  const Value value = d.integer(1, from);
  if (d.has("sat")) return d.result(saturated(d, value, from.is_signed(), d.type()));
  d.result(d.type().is_wide() ? d.widened(value, from.is_signed()) : d.narrowed(value));
}

void to_float(Decoding& d) {
  const Type& to = d.type();
  const Value value = d.integer(1, d.type(1));
  const bool is_signed = d.type(1).is_signed();
  if (to.bits == 16) {
    // A sticky bit stands for those that a double might drop.
    constexpr auto kNearly = []<typename T>(T x) {
      const bool is_long = std::abs(static_cast<double>(x)) > 0x1p52;
      return static_cast<double>(is_long && (x & 0xFFF) != 0 ? (x & ~T{0xFFF}) | 0x800 : x);
    };
    return d.result(to_format(d, clamped(d, apply_by_sign(d, is_signed, kNearly, value)), to, rounding_of(d)));
  }
  Value number = with_rounding(d, rounding_of(d), [&] {
    if (to.is_wide()) return apply_by_sign(d, is_signed, []<typename T>(T x) { return static_cast<double>(x); }, value);
    return apply_by_sign(d, is_signed, []<typename T>(T x) { return static_cast<float>(x); }, value);
  });
  // Compilers convert unsigned numbers by a subtraction, which gives -0 when it rounds down.
  if (!is_signed && rounding_of(d) == Rounding::kDown)
    number = bit_and(d, number, constant_like(d, number, ~U64{0} >> (65 - to.bits)));
  d.result(clamped(d, number));
}

void to_integer(Decoding& d) {
  const Type& to = d.type();
  constexpr auto kSaturate = [](double x, S64 least, U64 greatest, U64 for_nan) {
    if (std::isnan(x)) return for_nan;
    if (x < 0) return static_cast<U64>(x <= static_cast<double>(least) ? least : static_cast<S64>(x));
    return x >= static_cast<double>(greatest) ? greatest : static_cast<U64>(x);
  };
  const U64 for_nan = to.is_wide() || d.type(1).is_wide() ? U64{1} << (to.bits - 1) : 0;
  d.result(fitted(d,
                  d.apply(kSaturate, to_double(d, whole_number(d, source_number(d))), d.wide(least_of(to)),
                          d.wide(greatest_of(to)), d.wide(for_nan)),
                  to));
}

void between_floats(Decoding& d) {
  if (d.has("rna")) return d.result(to_tf32_by_adding(d));
  // An f32 that becomes an f16 is not flushed first, which shows when it is rounded away from zero.
  Value number = d.type().format == kF16 ? to_number(d, d.source(1, d.type(1)), d.type(1)) : source_number(d);
  if (d.has("ftz") && !number.is_wide()) number = d.apply([](float x) { return x; }, number);  // Its NaN is canonical.
  if (d.which({"rni", "rzi", "rmi", "rpi"}) >= 0) number = whole_number(d, number);
  Value value = flushed_single(d, to_element(d, number), d.type());
  if (d.type().name == "tf32") value = d.apply([](U32 bits) { return bits << 13; }, value);
  d.result(value);
}

// Of two floats, the first becomes the upper element.
void to_pair(Decoding& d) {
  const Type& from = d.type(1);
  const Value pair = by_element(d, d.type(), [&](int index) {
    if (from.count == 1) return to_element(d, d.source(2 - index, from));
    return to_element(d, to_number(d, element_of(d, d.source(1, from), from, index), from));
  });
  d.result(pair);
}

void from_small_pair(Decoding& d) {
  const Type& from = d.type(1);
  const auto look_up = [&](Value bytes) {
    return d.compute(look_up_bytes, false, {bytes}, reinterpret_cast<U64>(table_for(from, d.has("relu")).data()));
  };
  const Value pair = d.source(1, from);
  if (from.bits == 8) return d.result(look_up(pair));
  d.result(by_element(d, d.type(), [&](int index) { return look_up(element_of(d, pair, from, index)); }));
}

void pack(Decoding& d) {
  const Type& to = d.type();
  Value value = saturated(d, d.word_at(1), true, to);
  if (d.type_count() == 3) value = joined(d, value, d.word_at(3), to.bits);
  d.result(joined(d, saturated(d, d.word_at(2), true, to), value, to.bits), type_named("b32"));
}

}  // namespace fp4check::ptx::emulator::conversions
