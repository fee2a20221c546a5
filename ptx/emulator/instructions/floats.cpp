#include <algorithm>
#include <cmath>
#include <vector>

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator::floats {
namespace {

using Operands = std::vector<Value>;

U64 sign_bits(const Type& type) {
  const U64 top = U64{1} << (type.bits - 1);
  return type.count == 1 ? top : top | top >> type.bits / 2;
}

Value exact_operation(Decoding& d, const Operands& x) {
  const std::string_view name = d.opcode();
  if (name == "add") return apply_by_precision(d, []<typename T>(T a, T b) { return a + b; }, x[0], x[1]);
  if (name == "sub") return apply_by_precision(d, []<typename T>(T a, T b) { return a - b; }, x[0], x[1]);
  if (name == "mul") return apply_by_precision(d, []<typename T>(T a, T b) { return a * b; }, x[0], x[1]);
  if (name == "div") return apply_by_precision(d, []<typename T>(T a, T b) { return a / b; }, x[0], x[1]);
  if (name == "rcp") return apply_by_precision(d, []<typename T>(T a) { return 1 / a; }, x[0]);
  if (name == "sqrt") return apply_by_precision(d, []<typename T>(T a) { return std::sqrt(a); }, x[0]);
  return apply_by_precision(d, []<typename T>(T a, T b, T c) { return std::fma(a, b, c); }, x[0], x[1], x[2]);
}

int arity_of(std::string_view name) {
  if (name == "fma" || name == "mad") return 3;
  return name == "add" || name == "sub" || name == "mul" || name == "div" ? 2 : 1;
}

// Element `index` of the first `count` sources, as floats or doubles.
Operands numbers_of(Decoding& d, int count, int index) {
  Operands numbers;
  for (int i = 1; i <= count; ++i) {
    numbers.push_back(to_number(d, element_of(d, flushed(d, d.source(i), d.type()), d.type(), index), d.type()));
  }
  return numbers;
}

using Function = double (*)(double);

Function function_named(std::string_view name) {
  if (name == "rcp") return [](double x) { return 1 / x; };
  if (name == "sqrt") return [](double x) { return std::sqrt(x); };
  if (name == "rsqrt") return [](double x) { return 1 / std::sqrt(x); };
  if (name == "ex2") return [](double x) { return std::exp2(x); };
  if (name == "lg2") return [](double x) { return std::log2(x); };
  if (name == "sin") return [](double x) { return std::sin(x); };
  if (name == "cos") return [](double x) { return std::cos(x); };
  return [](double x) { return std::tanh(x); };
}

// -0 is less than +0, and NaN loses unless it is to spread.
Value extreme_of(Decoding& d, Value a, Value b) {
  constexpr auto kPick = []<typename T>(T x, T y, U32 larger, U32 nan_spreads) -> T {
    if (std::isnan(x) || std::isnan(y)) return std::isnan(x) == (nan_spreads != 0) ? x : y;
    const bool is_less = x < y || (x == y && std::signbit(x));
    return is_less == (larger != 0) ? y : x;
  };
  return apply_by_precision(d, kPick, a, b, d.word(d.opcode() == "max"), d.word(d.has("NaN")));
}

// .ftz also flushes a result that is normal only because subnormals are rounded more coarsely. `twice`, the result
// of the doubled operation, is rounded finely and so shows that case.
Value flushed_before_rounding(Decoding& d, Value value, Value twice, const Type& type) {
  constexpr auto kFlush = [](U32 bits, U32 doubled, U32 sign, U32 limit) {
    return (doubled & (sign - 1)) < limit ? bits & sign : bits;
  };
  return d.apply(kFlush, value, twice, d.word(1U << (element_type(type).bits - 1)),
                 d.word(2U << type.format.mantissa_bits));
}

Value flushed_operation(Decoding& d, Operands x) {
  const Value value = exact_operation(d, x);
  if (!d.has("ftz") || d.opcode() == "add" || d.opcode() == "sub" || d.opcode() == "sqrt") return value;
  const auto scaled = [&](Value number, float factor) {
    return d.apply([](float a, float b) { return a * b; }, number, d.word(std::bit_cast<U32>(factor)));
  };
  x[0] = scaled(x[0], d.opcode() == "rcp" ? 0.5F : 2);
  if (x.size() == 3) x[2] = scaled(x[2], 2);
  return flushed_before_rounding(d, value, exact_operation(d, x), d.type());
}

Value clamped_halves(Decoding& d, Value value) {
  if (d.which({"sat", "relu"}) < 0) return value;
  const Type& type = d.type();
  return by_element(d, type, [&](int i) {
    return to_format(d, clamped(d, to_number(d, element_of(d, value, type, i), type)), type);
  });
}

}  // namespace

void arithmetic(Decoding& d) {
  const Value value = by_element(d, d.type(), [&](int index) {
    const Operands operands = numbers_of(d, arity_of(d.opcode()), index);
    return clamped(d, with_rounding(d, rounding_of(d), [&] { return flushed_operation(d, operands); }));
  });
  d.result(flushed(d, value, d.type()));
}

void half_arithmetic(Decoding& d) {
  const Type& type = d.type();
  const auto both = [&](double number) {
    return d.word(encode(number, type.format, Rounding::kNearestEven) * 0x10001);
  };
  const auto operand = [&](int index) { return flushed(d, d.source(index), type); };
  std::array x{operand(1), operand(2), d.opcode() == "fma" ? operand(3) : both(-0.0)};
  if (d.opcode() == "add" || d.opcode() == "sub") x = {x[1], both(d.opcode() == "add" ? 1 : -1), x[0]};
  Value value = fused_halves(d, type.format, x[0], x[1], x[2]);
  if (d.has("ftz")) {
    const auto doubled = [&](Value halves) { return fused_halves(d, type.format, halves, both(2), both(-0.0)); };
    const Value twice = fused_halves(d, type.format, doubled(x[0]), x[1], doubled(x[2]));
    value = flushed(d, value, type);
    value = by_element(d, type, [&](int i) {
      return flushed_before_rounding(d, element_of(d, value, type, i), element_of(d, twice, type, i), type);
    });
  }
  d.result(clamped_halves(d, value));
}

// The result is +0 if an operand is the NaN that a tensor copy puts where it is out of bounds.
void masked_fma(Decoding& d) {
  constexpr auto kMasked = [](U32 result, U32 a, U32 b, U32 c) {
    const auto kept = [&](U32 half) {
      const U32 nan = 0x7FF77FF7 & half;
      return (a & half) == nan || (b & half) == nan || (c & half) == nan ? 0 : half;
    };
    return result & (kept(0xFFFF) | kept(0xFFFF0000));
  };
  const Type& type = d.type();
  const std::array x{d.source(1), d.source(2), d.source(3)};
  d.result(d.apply(kMasked, clamped_halves(d, fused_halves(d, type.format, x[0], x[1], x[2])), x[0], x[1], x[2]));
}

void mixed_arithmetic(Decoding& d) {
  Operands operands;
  const int last = arity_of(d.opcode());
  for (int i = 1; i < last; ++i) operands.push_back(to_number(d, d.source(i, d.type(1)), d.type(1)));
  operands.push_back(d.source(last));
  d.result(clamped(d, with_rounding(d, rounding_of(d), [&] { return exact_operation(d, operands); })));
}

// Correctly rounded, which is within the hardware's error but not its bits.
void approximate(Decoding& d) {
  const Value value = by_element(d, d.type(), [&](int index) {
    const Operands x = numbers_of(d, arity_of(d.opcode()), index);
    // The reciprocal of a huge divisor is flushed.
    constexpr auto kByReciprocal = [](float a, float b) {
      return std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b;
    };
    if (d.opcode() == "div") return d.has("full") ? exact_operation(d, x) : d.apply(kByReciprocal, x[0], x[1]);
    return to_format(d,
                     d.apply([](double a, Function function) { return function(a); }, to_double(d, x[0]),
                             d.pointer(function_named(d.opcode()))),
                     d.type());
  });
  d.result(flushed(d, value, d.type()));
}

void change_sign(Decoding& d) {
  d.result(by_element(d, d.type(), [&](int index) {
    const Value x = numbers_of(d, 1, index)[0];
    const Value changed = d.opcode() == "abs" ? apply_by_precision(
                                                    d, []<typename T>(T a) { return std::abs(a); }, x)
                                              : apply_by_precision(d, []<typename T>(T a) { return -a; }, x);
    return to_format(d, changed, d.type());
  }));
}

void copy_sign(Decoding& d) {
  const Value from = d.source(1);
  d.result(apply_by_width(
      d, []<typename T>(T a, T b, T sign) { return (a & sign) | (b & ~sign); }, from, d.source(2),
      constant_like(d, from, sign_bits(d.type()))));
}

void extreme(Decoding& d) {
  d.result(by_element(d, d.type(), [&](int index) {
    const Operands numbers = numbers_of(d, d.operand_count() == 4 ? 3 : 2, index);
    const auto magnitude = [&](Value x) { return d.has("abs") ? bit_and(d, x, d.word(0x7FFFFFFF)) : x; };
    Value best = magnitude(numbers[0]);
    for (std::size_t i = 1; i < numbers.size(); ++i) best = extreme_of(d, best, magnitude(numbers[i]));
    if (d.has("xorsign")) {
      const Value signs = element_of(d, bit_xor(d, d.source(1), d.source(2)), d.type(), index);
      best = d.apply([](float x, U32 bits, U32 top) { return (bits >> top & 1) != 0 ? -x : x; }, best, signs,
                     d.word(element_type(d.type()).bits - 1));
    }
    return to_format(d, best, d.type());
  }));
}

void classify(Decoding& d) {
  // A bit each for zeros and normal numbers, subnormal ones, infinities and NaN.
  constexpr std::array<U32, 6> kAccepted{0b0011, 0b0100, 0b0111, 0b1000, 0b0001, 0b0010};
  constexpr auto kTest = []<typename T>(T x, U32 accepted) {
    const int kind = std::fpclassify(x);
    return (accepted >> (int{kind == FP_SUBNORMAL} + 2 * (kind == FP_INFINITE) + 3 * (kind == FP_NAN)) & 1) != 0;
  };
  const int test = d.which({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  d.result(apply_by_precision(d, kTest, d.source(1), d.word(kAccepted[test])), type_named("pred"));
}

}  // namespace fp4check::ptx::emulator::floats
