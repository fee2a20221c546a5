#include "reference/error_bound.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "reference/seal.hpp"

namespace fp4check {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kTermUnit = 1.0 / (1 << kTermFractionBits);

// A term meets at most count - 1 additions, two multiplications by scales, the rounding of alpha and its product.
constexpr int kRoundingsBeyondCount = 3;

// |alpha| = odd * unit, where unit is a power of two.
struct Factored {
  double odd, unit;
};

Factored factor(float alpha) {
  int exponent = 0;
  const auto significand = static_cast<std::uint32_t>(std::ldexp(std::frexp(std::abs(alpha), &exponent), 24));
  const int zeros = std::countr_zero(significand);
  return {static_cast<double>(significand >> zeros), std::ldexp(1.0, exponent - 24 + zeros)};
}

// Other than zero, and at most one.
double smallest_scale(const CodeMatrix& scales) {
  double smallest = 1;
  for (const Code code : scales.distinct_codes()) {
    if (const double size = std::abs(scales.type->decode(code)); size > 0) smallest = std::min(smallest, size);
  }
  return smallest;
}

// As std::ilogb for a positive normal number, but inline.
int exponent_of(double number) { return static_cast<int>(std::bit_cast<std::uint64_t>(number) >> 52) - 1023; }

// A tensor core cuts each product off at a step below the largest sum of operand exponents. Returns that step where
// it can lose bits that fp32 would keep, and else 0.
double alignment_step(const Problem& problem, std::int64_t row, std::int64_t batch, const RowTerms& terms) {
  constexpr int kFp16FractionBits = 24, kFp4FractionBits = 35;
  const Format& format = *problem.a.format;
  const int largest_operand_exponent = format.value.largest_exponent() + format.scale.largest_exponent() + 1;
  const int grain = terms.grain - kTermFractionBits;
  if (grain >= largest_operand_exponent - kFp16FractionBits || terms.count == 0) return 0;
  // Up to the size of the terms themselves, this is the rounding of fp32 that the rules allow for anyway.
  const int covered = std::max(grain, std::ilogb(terms.size()) - kFp16FractionBits);
  // An operand that is decoded by a shift is subnormal below 1 and counts as 1, so that its partner alone sets the
  // step.
  int step = covered;
  const double largest_value = format.value.decode(format.value.largest());
  const ConstCodeRow a_scales = problem.a.scales.codes(row, batch), b_scales = problem.b.scales.codes(0, batch);
  const ConstCodeRow a_values = problem.a.values.codes(row, batch), b_values = problem.b.values.codes(0, batch);
  for (std::int64_t s = 0; s < problem.a.scales.length; ++s) {
    const double sfa = std::abs(a_scales.number(s)), sfb = std::abs(b_scales.number(s));
    if (!(sfa * sfb > 0)) continue;
    // The FP4 instructions go by a block's scales, whatever its values.
    step = std::max(step, exponent_of(sfa) + exponent_of(sfb) - kFp4FractionBits);
    if (exponent_of(largest_value * std::max(sfa, sfb)) - kFp16FractionBits <= step) continue;
    for (std::int64_t j = s * format.block_size; j < std::min(problem.shape.k, (s + 1) * format.block_size); ++j) {
      const double a = std::abs(a_values.number(j)) * sfa, b = std::abs(b_values.number(j)) * sfb;
      if (a != 0 && b != 0) step = std::max(step, exponent_of(std::max(a, b)) - kFp16FractionBits);
    }
  }
  return step > covered ? std::ldexp(1.0, step) : 0;
}

// What is the same for every row of a problem.
class RowJudge {
 public:
  explicit RowJudge(const Arithmetic& arithmetic)
      : arithmetic_(arithmetic),
        format_(format_of(arithmetic.accumulator == Accumulator::kFp16 ? OutputType::kF16 : OutputType::kF32)),
        size_(std::abs(static_cast<double>(arithmetic.alpha))),
        alpha_(size_ == 0 ? Factored{1, 1} : factor(arithmetic.alpha)),
        whole_numbers_(std::ldexp(1.0, format_.precision)) {
    const double smallest_normal = std::ldexp(1.0, format_.min_exponent);
    // fp16 hardware always has subnormals; fp32 code is often built to flush them.
    finest_ = arithmetic.accumulator == Accumulator::kFp16 ? 2 * smallest_normal / whole_numbers_ : smallest_normal;
    constexpr double kSmallestValueProduct = 0.25;
    alpha_is_safe_ =
        size_ <= format_.max_finite && (alpha_.unit * kTermUnit >= finest_ ||
                                        size_ * arithmetic.smallest_scaling * kSmallestValueProduct >= smallest_normal);
  }

  bool is_in_range(const RowTerms& terms) const { return alpha_is_safe_ && peak_of(terms) <= format_.max_finite; }

  // Whether a row that is not exact in every order would be, with random signs, in any order that is blind to them.
  bool is_exact_by_chance(const RowTerms& terms) const {
    // Hoeffding's bound depends on the count over the square of the room that alpha leaves.
    return arithmetic_.accumulator == Accumulator::kFp16 && !terms.nan && is_in_range(terms) && !is_exact(terms) &&
           terms.magnitude >> terms.grain == terms.count && keeps_grain(terms) &&
           terms.count * alpha_.odd * alpha_.odd <= kMostRandomTerms;
  }

  Allowance exactly(const RowTerms& terms) const {
    return only(output_of(terms, arithmetic_.alpha, arithmetic_.output));
  }

  // `step` is from alignment_step.
  Allowance operator()(const RowTerms& terms, double step = 0) const {
    const OutputType output = arithmetic_.output;
    const OutputBits answer = terms.nan ? quiet_nan(output) : round_sum_to_output(terms.sum, arithmetic_.alpha, output);
    if (terms.nan || arithmetic_.accumulator == Accumulator::kExact) return only(answer);

    const double magnitude = terms.size();
    const double peak = peak_of(terms);
    if (!is_in_range(terms)) return {answer, -kInfinity, kInfinity, Evidence::kNone, true};
    if (is_exact(terms) && step == 0) return only(answer);

    const double roundings = terms.count + kRoundingsBeyondCount;
    const double half_ulp = 1 / whole_numbers_;
    // A whole ulp a step, since tensor cores truncate.
    const double rounded_off = std::expm1(roundings * std::log1p(2 * half_ulp)) * magnitude;
    const double error = (rounded_off + terms.count * step) * size_ + roundings * finest_;
    const double value = terms.value() * arithmetic_.alpha;
    const bool may_overflow = peak * std::exp(roundings * half_ulp) > format_.max_finite;
    return {answer, decode(round_to_output(value - error, output), output),
            decode(round_to_output(value + error, output), output),
            error < std::abs(value) ? Evidence::kBounded : Evidence::kNone, may_overflow};
  }

 private:
  double peak_of(const RowTerms& terms) const { return terms.size() * std::max(1.0, size_); }

  bool keeps_grain(const RowTerms& terms) const {
    return static_cast<double>(std::int64_t{1} << terms.grain) * kTermUnit * alpha_.unit >= finest_;
  }

  // Every partial sum is then a whole number of one unit that the accumulator holds, with alpha or without.
  bool is_exact(const RowTerms& terms) const {
    if (terms.count == 0) return true;
    return static_cast<double>(terms.magnitude >> terms.grain) * alpha_.odd <= whole_numbers_ && keeps_grain(terms);
  }

  Allowance only(OutputBits answer) const {
    const double value = decode(answer, arithmetic_.output);
    return {answer, value, value, Evidence::kExact, false};
  }

  Arithmetic arithmetic_;
  FloatFormat format_;
  double size_;
  Factored alpha_;
  double whole_numbers_;  // The accumulator holds every whole number up to this one.
  double finest_ = 0;     // Anything smaller may be lost.
  bool alpha_is_safe_ = true;
};

}  // namespace

bool Allowance::accepts(double output) const {
  if (std::isnan(low)) return std::isnan(output);
  return (low <= output && output <= high) || (may_overflow && !std::isfinite(output));
}

Arithmetic arithmetic_of(const Problem& problem, Accumulator accumulator) {
  const bool scaled = std::abs(problem.alpha) != 1;
  return {accumulator, problem.output, problem.alpha,
          scaled ? smallest_scale(problem.a.scales) * smallest_scale(problem.b.scales) : 1};
}

bool is_in_range(const RowTerms& terms, const Arithmetic& arithmetic) {
  return RowJudge(arithmetic).is_in_range(terms);
}

Allowance allowance_for(const RowTerms& terms, const Arithmetic& arithmetic) { return RowJudge(arithmetic)(terms); }

std::vector<Allowance> allowances_for(const Problem& problem, Accumulator accumulator, int threads) {
  const std::vector<RowTerms> rows = fast_row_terms(view_of(problem), threads);
  std::vector<Allowance> allowances(rows.size());
  const RowJudge judge(arithmetic_of(problem, accumulator));
  for (std::int64_t n = 0; n < problem.shape.l; ++n) {
    std::optional<Sealer> sealer;  // Few batches need one.
    for (std::int64_t i = 0; i < problem.shape.m; ++i) {
      const RowTerms& terms = rows[n * problem.shape.m + i];
      Allowance& allowance = allowances[n * problem.shape.m + i];
      allowance = judge(terms, accumulator == Accumulator::kExact ? 0 : alignment_step(problem, i, n, terms));
      if (!judge.is_exact_by_chance(terms)) continue;
      if (!sealer) sealer.emplace(problem, n);
      if (!sealer->is_sealed(Seal::kSigns, {i, 1})) continue;
      allowance = judge.exactly(terms);
      allowance.rule = Rule::kRandomSigns;
    }
  }
  return allowances;
}

void apply_contest_rule(const Problem& problem, std::span<Allowance> allowances) {
  constexpr double kTolerance = 1e-3;  // Both rtol and atol.
  for (std::int64_t n = 0; n < problem.shape.l; ++n) {
    const Sealer sealer(problem, n);
    for (std::int64_t i = 0; i < problem.shape.m; ++i) {
      Allowance& allowance = allowances[n * problem.shape.m + i];
      if (allowance.evidence == Evidence::kExact || !sealer.is_sealed(Seal::kContestValues, {i, 1})) continue;
      const double answer = decode(allowance.answer, problem.output);
      const double room = kTolerance * (1 + std::abs(answer));
      allowance = {allowance.answer,
                   std::max(allowance.low, answer - room),
                   std::min(allowance.high, answer + room),
                   Evidence::kBounded,
                   false,
                   Rule::kContest};
    }
  }
}

}  // namespace fp4check
