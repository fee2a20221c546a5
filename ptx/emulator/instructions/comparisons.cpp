#include <cmath>

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator::comparisons {
namespace {

enum Outcome : U32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// The outcomes for which the instruction's relation holds.
U32 accepted_outcomes(const Decoding& d) {
  if (const int index = d.which({"lo", "ls", "hi", "hs"}); index >= 0) {
    return (index < 2 ? kLess : kGreater) | (index % 2 == 1 ? U32{kEqual} : 0);
  }
  return 1 + d.which({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
}

Value compared(Decoding& d, const Type& type, Value a, Value b, U32 outcomes) {
  constexpr auto kCompare = []<typename T>(T x, T y, U32 accepted) {
    U32 outcome = (x < y ? kLess : 0U) | (x == y ? kEqual : 0U) | (x > y ? kGreater : 0U);
    if constexpr (std::is_floating_point_v<T>) outcome = outcome == 0 ? kUnordered : outcome;
    return (outcome & accepted) != 0;
  };
  if (type.is_float()) return apply_by_precision(d, kCompare, a, b, d.word(outcomes));
  return apply_by_sign(d, type.is_signed(), kCompare, a, b, d.word(outcomes));
}

Value comparable(Decoding& d, std::size_t operand, const Type& type, int element) {
  if (!type.is_float()) return d.integer(operand, type);
  return to_number(d, element_of(d, flushed(d, d.source(operand, type), type), type, element), type);
}

// The relation for one element, or its opposite, joined with the fourth operand if there is one.
Value relation(Decoding& d, const Type& type, int element, bool opposite = false) {
  const Value holds = compared(d, type, comparable(d, 1, type, element), comparable(d, 2, type, element),
                               accepted_outcomes(d) ^ (opposite ? 15 : 0));
  return d.which({"and", "or", "xor"}) < 0 ? holds : combined(d, holds, d.predicate(3));
}

}  // namespace

void set_predicate(Decoding& d) {
  const std::span<const Operand> results = d.items(0);
  const Type& predicate = type_named("pred");
  const Value first = relation(d, d.type(), 0);
  if (results.size() > 1)
    d.result(results[1], relation(d, d.type(), d.type().count - 1, d.type().count == 1), predicate);
  d.result(results[0], first, predicate);
}

void set(Decoding& d) {
  const Type& from = d.type(1);
  const Value truth = d.word(d.type().is_float() ? encode(1, d.type().format, Rounding::kNearestEven) : ~0U);
  d.result(by_element(d, from, [&](int element) { return bit_and(d, relation(d, from, element), truth); }));
}

void select(Decoding& d) { d.result(chosen(d, d.predicate(3), d.source(1), d.source(2))); }

void select_by_sign(Decoding& d) {
  const Value holds = compared(d, d.type(1), comparable(d, 3, d.type(1), 0), d.word(0), kEqual | kGreater);
  d.result(chosen(d, holds, d.source(1), d.source(2)));
}

}  // namespace fp4check::ptx::emulator::comparisons
