#include <algorithm>

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator::integers {
namespace {

template <typename T>
constexpr int kBits = 8 * sizeof(T);

template <typename T>
using DoubleWidth = std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, S64, U64>,
                                       std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>>;

Value difference_of(Decoding& d, Value a, Value b) {
  return apply_by_width(d, []<typename T>(T x, T y) { return x - y; }, a, b);
}

Value saturated(Decoding& d, Value wide) {
  return d.apply([](S64 x) { return static_cast<S32>(std::clamp<S64>(x, INT32_MIN, INT32_MAX)); }, wide);
}

Value saturated_sum(Decoding& d, Value a, Value b) {
  return saturated(d, sum_of(d, d.widened(a, true), d.widened(b, true)));
}

Value product_of(Decoding& d) {
  const Type& type = d.type();
  if (d.has("lo")) return apply_by_width(d, []<typename T>(T x, T y) { return x * y; }, d.source(1), d.source(2));
  const Value a = d.integer(1);
  const Value b = d.integer(2);
  if (type.bits == 16) {
    return d.apply([](U32 x, U32 y, U32 shift) { return x * y >> shift; }, a, b, d.word(d.has("hi") ? 16 : 0));
  }
  if (d.has("hi")) {
    constexpr auto kHigh = []<typename T>(T x, T y) { return static_cast<T>(DoubleWidth<T>{x} * y >> kBits<T>); };
    return apply_by_sign(d, type.is_signed(), kHigh, a, b);
  }
  constexpr auto kWhole = []<typename T>(T x, T y) { return DoubleWidth<T>{x} * y; };
  return type.is_signed() ? d.apply_as<S32>(kWhole, a, b) : d.apply_as<U32>(kWhole, a, b);
}

// Byte or half `index` of a word, as the sign of T says.
template <typename T, int kWidth>
[[gnu::always_inline]] inline U32 part(T word, int index) {
  return static_cast<U32>(static_cast<T>(static_cast<U32>(word) << (32 - kWidth - index * kWidth)) >> (32 - kWidth));
}

template <typename A>
Value dot_product_of(Decoding& d, Value a, Value b, Value c) {
  constexpr auto kFour = []<typename B>(A x, B y, U32 sum) {
    const auto term = [&](int i) { return part<A, 8>(x, i) * part<B, 8>(y, i); };
    return sum + term(0) + term(1) + term(2) + term(3);
  };
  constexpr auto kTwo = []<typename B>(A x, B y, U32 sum) {
    return sum + part<A, 16>(x, 0) * part<B, 8>(y, 0) + part<A, 16>(x, 1) * part<B, 8>(y, 1);
  };
  if (d.opcode() == "dp4a")
    return d.type(1).is_signed() ? d.apply_as<S32>(kFour, a, b, c) : d.apply_as<U32>(kFour, a, b, c);
  b = field_of(d, b, d.has("hi") ? 16 : 0, 16);
  return d.type(1).is_signed() ? d.apply_as<S32>(kTwo, a, b, c) : d.apply_as<U32>(kTwo, a, b, c);
}

}  // namespace

void add_or_subtract(Decoding& d) {
  const Value a = d.source(1);
  const Value b = d.source(2);
  const auto operation = d.opcode() == "add" ? sum_of : difference_of;
  if (d.has("sat")) return d.result(saturated(d, operation(d, d.widened(a, true), d.widened(b, true))));
  if (d.type().count == 1) return d.result(operation(d, a, b));
  d.result(by_element(
      d, d.type(), [&](int i) { return operation(d, element_of(d, a, d.type(), i), element_of(d, b, d.type(), i)); }));
}

// Subtraction adds the complement, so after it the flag is set unless it borrowed.
void with_carry(Decoding& d) {
  const bool multiplies = d.opcode().starts_with("mad");
  const bool subtracts = d.opcode().starts_with("sub");
  const Value a = multiplies ? product_of(d) : d.source(1);
  Value b = d.source(multiplies ? 3 : 2);
  if (subtracts) b = inverted(d, b);
  const Value carry = d.opcode().ends_with('c') ? d.carry : d.word(subtracts);
  const Value sum = apply_by_width(d, []<typename T>(T x, T y, U32 in) { return x + y + in % 2; }, a, b, carry);
  constexpr auto kCarryOut = []<typename T>(T x, T y, T total) {
    return static_cast<U32>(((x & y) | ((x | y) & ~total)) >> (kBits<T> - 1));
  };
  if (d.has("cc")) d.assign(d.carry, apply_by_width(d, kCarryOut, a, b, sum));
  d.result(sum);
}

void multiply(Decoding& d) {
  const Type& type = !d.has("wide") ? d.type() : type_named(d.type().bits == 16 ? "b32" : "b64");
  const Value product = product_of(d);
  if (d.opcode() == "mul") return d.result(product, type);
  d.result(d.has("sat") ? saturated_sum(d, product, d.source(3)) : sum_of(d, product, d.source(3, type)), type);
}

void multiply_24(Decoding& d) {
  constexpr auto kProduct = []<typename T>(T x, T y, U32 shift) {
    return static_cast<U32>(DoubleWidth<T>{static_cast<T>(x << 8) >> 8} * (static_cast<T>(y << 8) >> 8) >> shift);
  };
  const Value a = d.source(1);
  const Value b = d.source(2);
  const Value shift = d.word(d.has("hi") ? 16 : 0);
  const Value product =
      d.type().is_signed() ? d.apply_as<S32>(kProduct, a, b, shift) : d.apply_as<U32>(kProduct, a, b, shift);
  if (d.opcode() == "mul24") return d.result(product);
  d.result(d.has("sat") ? saturated_sum(d, product, d.source(3)) : sum_of(d, product, d.source(3)));
}

void absolute_difference(Decoding& d) {
  constexpr auto kDistance = []<typename T>(T x, T y) {
    return static_cast<std::make_unsigned_t<T>>(std::max(x, y)) - static_cast<std::make_unsigned_t<T>>(std::min(x, y));
  };
  d.result(sum_of(d, apply_by_sign(d, d.type().is_signed(), kDistance, d.integer(1), d.integer(2)), d.source(3)));
}

// Division by zero gives all ones, and the one quotient that overflows wraps.
void divide(Decoding& d) {
  constexpr auto kDivide = []<typename T>(T x, T y, U32 wants_rest) -> T {
    if (y == 0) return ~T{0};
    if (std::is_signed_v<T> && y == ~T{0}) return wants_rest != 0 ? 0 : 0 - static_cast<std::make_unsigned_t<T>>(x);
    return wants_rest != 0 ? x % y : x / y;
  };
  d.result(apply_by_sign(d, d.type().is_signed(), kDivide, d.integer(1), d.integer(2), d.word(d.opcode() == "rem")));
}

void negate(Decoding& d) {
  const Value a = d.integer(1);
  if (d.opcode() == "neg") return d.result(difference_of(d, constant_like(d, a, 0), a));
  d.result(apply_by_width(d, []<typename T>(T x) -> T { return x >> (kBits<T> - 1) != 0 ? 0 - x : x; }, a));
}

void extreme(Decoding& d) {
  const Type& type = d.type();
  const auto pick = [&](bool larger, Value a, Value b) {
    if (larger) return apply_by_sign(d, type.is_signed(), []<typename T>(T x, T y) { return x < y ? y : x; }, a, b);
    return apply_by_sign(d, type.is_signed(), []<typename T>(T x, T y) { return x < y ? x : y; }, a, b);
  };
  d.result(by_element(d, type, [&](int i) {
    const auto operand = [&](int index) {
      return d.extended(element_of(d, d.source(index), type, i), element_type(type));
    };
    const Value picked = pick(d.opcode() == "max", operand(1), operand(2));
    return d.has("relu") ? pick(true, picked, constant_like(d, picked, 0)) : picked;
  }));
}

void dot_product(Decoding& d) {
  const auto of_first = d.type().is_signed() ? dot_product_of<S32> : dot_product_of<U32>;
  d.result(of_first(d, d.source(1), d.source(2), d.source(3)));
}

}  // namespace fp4check::ptx::emulator::integers
