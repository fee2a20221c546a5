// Which outputs a sound kernel may return. docs/judging.md derives every rule here.
#pragma once

#include <cstdint>
#include <span>

#include <vector>

#include "reference/bounds/rounding.hpp"
#include "reference/gemv.hpp"

namespace fp4check {

// How much an output that passes says about the kernel.
enum class Evidence : std::uint8_t {
  kExact,    // One answer is allowed.
  kBounded,  // The bound is narrower than the answer is large.
  kNone,     // The bound is wider than that, or the accumulator may overflow.
};

// What set an allowance's ends. All but the first hold only while the values keep their seal (seal.hpp).
// The last two hold for a batch's outputs together, so one output alone may pass them.
enum class Rule : std::uint8_t { kAccumulator, kRandomSigns, kContest, kStatisticalLimit, kMaxError };

struct Allowance {
  OutputBits answer = 0;     // The reference's output.
  double low = 0, high = 0;  // Every output between these two is allowed. Both are NaN where NaN is the answer.
  Evidence evidence = Evidence::kExact;
  bool may_overflow = false;  // Infinity and NaN are allowed too.
  Rule rule = Rule::kAccumulator;

  [[nodiscard]] bool accepts(double output) const;
};

struct Arithmetic {
  Rounding rounding;
  OutputType output = OutputType::kF16;
  float alpha = 1;
  // The least factor that scales can put on alpha. It decides whether a kernel that folds them together may underflow.
  double smallest_scaling = 1;
  bool has_float_b = false;  // It may be rounded by itself.
};

// With up to so many terms of one size and random signs, no partial sum outgrows `precision` bits: 36,864 for fp16.
constexpr std::int64_t most_random_terms(int precision) { return (std::int64_t{9} << 2 * precision) >> 10; }

[[nodiscard]] Arithmetic arithmetic_of(const Problem& problem, const Rounding& rounding);
// Whether the row is judged at all: its terms fit the accumulator, and alpha cannot make them underflow.
[[nodiscard]] bool is_in_range(const RowTerms& terms, const Arithmetic& arithmetic);
// Knows only the sums of the terms, so it leaves out the rules that look at operands and signs.
[[nodiscard]] Allowance allowance_for(const RowTerms& terms, const Arithmetic& arithmetic);

// One for each output, in the order of Shape::index_of.
[[nodiscard]] std::vector<Allowance> allowances_for(const Problem& problem, const Rounding& rounding, int threads = 1);

// Holds the rows that have the contest's values, as they were drawn, to its rtol and atol as well.
void apply_contest_rule(const Problem& problem, std::span<Allowance> allowances);

}  // namespace fp4check
