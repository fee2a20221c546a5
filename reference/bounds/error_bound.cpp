#include "reference/bounds/error_bound.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "reference/bounds/operand_limits.hpp"
#include "reference/bounds/seal.hpp"

namespace fp4check {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLeastNvfp4Term = 0x1p-20;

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

// What is the same for every row of a problem.
class RowJudge {
 public:
  explicit RowJudge(const Arithmetic& arithmetic)
      : arithmetic_(arithmetic),
        size_(std::abs(static_cast<double>(arithmetic.alpha))),
        alpha_(size_ == 0 ? Factored{1, 1} : factor(arithmetic.alpha)),
        precision_(arithmetic.rounding.precision(arithmetic.output)),
        early_stores_(static_cast<double>(arithmetic.rounding.output_roundings - 1)) {
    const Accumulator accumulator = arithmetic.rounding.accumulator;
    if (accumulator != Accumulator::kExact) {
      const FloatFormat format = format_of(accumulator);
      ulp_ = two_to(1 - format.precision);
      finest_ = two_to(finest_exponent(format));
      largest_ = format.max_finite;
      constexpr double kSmallestValueProduct = 0.25;
      alpha_is_safe_ = alpha_.unit * kLeastNvfp4Term >= finest_ ||
                       size_ * arithmetic.smallest_scaling * kSmallestValueProduct >= two_to(format.min_exponent);
    }
    if (early_stores_ > 0) {
      const FloatFormat format = format_of(arithmetic.output);
      store_error_ = two_to(-format.precision);
      finest_store_ = two_to(finest_exponent(format));
      largest_ = std::min(largest_, format.max_finite);
    }
  }

  bool is_in_range(const RowTerms& terms) const {
    return alpha_is_safe_ && std::max(size_, peak_of(terms)) <= largest_;
  }

  // Whether a row that is not exact in every order would be, with random signs, in any order that is blind to them.
  bool is_exact_by_chance(const RowTerms& terms) const {
    // Hoeffding's bound depends on the count over the square of the room that alpha leaves.
    return precision_ <= format_of(OutputType::kF16).precision && terms.is_finite() && is_in_range(terms) &&
           !is_exact(terms) && terms.grains() == terms.count && keeps_grain(terms) &&
           terms.count * alpha_.odd * alpha_.odd <= static_cast<double>(most_random_terms(precision_));
  }

  Allowance only(OutputBits answer) const {
    const double value = decode(answer, arithmetic_.output);
    return {answer, value, value, Evidence::kExact, false};
  }

  Allowance operator()(const RowTerms& terms, const OperandLoss& loss = {}) const {
    if (!terms.is_finite() || (ulp_ == 0 && early_stores_ == 0)) return only(terms.answer);
    if (!is_in_range(terms) || loss.may_overflow) return {terms.answer, -kInfinity, kInfinity, Evidence::kNone, true};
    if (is_exact(terms) && loss.of_a_term == 0) return only(terms.answer);

    const double roundings = terms.count + kRoundingsBeyondCount + (arithmetic_.has_float_b ? 1 : 0);
    // A whole ulp a step, since tensor cores truncate. A conversion to the output type goes to the nearest.
    const double growth = roundings * std::log1p(ulp_) + early_stores_ * std::log1p(store_error_);
    // An early store may underflow with the sum before alpha, with the sum after it, or with alpha itself.
    const double alpha_store = alpha_.unit < finest_store_ ? terms.magnitude : 0;
    const double underflow = roundings * finest_ + (early_stores_ * std::max(1.0, size_) + alpha_store) * finest_store_;
    const double error = std::expm1(growth) * terms.magnitude * size_ + terms.count * loss.of_a_term + underflow;
    const double value = terms.sum * arithmetic_.alpha;
    const bool may_overflow = peak_of(terms) * std::exp(roundings * ulp_ / 2 + early_stores_ * store_error_) > largest_;
    const OutputType output = arithmetic_.output;
    return {terms.answer, decode(round_to_output(value - error, output), output),
            decode(round_to_output(value + error, output), output),
            error < std::abs(value) ? Evidence::kBounded : Evidence::kNone, may_overflow};
  }

 private:
  double peak_of(const RowTerms& terms) const { return terms.magnitude * std::max(1.0, size_); }

  bool keeps_grain(const RowTerms& terms) const {
    const double grain = two_to(terms.grain);
    return grain * alpha_.unit >= finest_ && std::min({grain * alpha_.unit, grain, alpha_.unit}) >= finest_store_;
  }

  // Every partial sum is then a whole number of one unit that the accumulator holds, with alpha or without.
  bool is_exact(const RowTerms& terms) const {
    return terms.count == 0 || (terms.grains() * alpha_.odd <= two_to(precision_) && keeps_grain(terms));
  }

  Arithmetic arithmetic_;
  double size_;
  Factored alpha_;
  int precision_;
  double early_stores_;  // Roundings to the output type before the last.
  // Relative errors, and sizes below which all may be lost. They are 0 where there is no such rounding.
  double ulp_ = 0, store_error_ = 0, finest_ = 0, finest_store_ = 0;
  double largest_ = kInfinity;
  bool alpha_is_safe_ = true;
};

}  // namespace

bool Allowance::accepts(double output) const {
  if (std::isnan(low)) return std::isnan(output);
  return (low <= output && output <= high) || (may_overflow && !std::isfinite(output));
}

Arithmetic arithmetic_of(const Problem& problem, const Rounding& rounding) {
  Arithmetic arithmetic{rounding, problem.output, problem.alpha, 1, !problem.b.format->has_scales};
  if (problem.formats() != Formats()) {
    arithmetic.smallest_scaling = kInfinity;  // OperandLimits looks at their factors.
  } else if (std::abs(problem.alpha) != 1) {
    arithmetic.smallest_scaling = smallest_scale(problem.a.scales) * smallest_scale(problem.b.scales);
  }
  return arithmetic;
}

bool is_in_range(const RowTerms& terms, const Arithmetic& arithmetic) {
  return RowJudge(arithmetic).is_in_range(terms);
}

Allowance allowance_for(const RowTerms& terms, const Arithmetic& arithmetic) {
  RowTerms rounded = terms;
  rounded.answer = output_of(terms, arithmetic.alpha, arithmetic.output);
  return RowJudge(arithmetic)(rounded);
}

std::vector<Allowance> allowances_for(const Problem& problem, const Rounding& rounding, int threads) {
  const Shape& shape = problem.shape;
  const std::vector<RowTerms> rows = fast_row_terms(view_of(problem), threads);
  std::vector<Allowance> allowances(rows.size());
  const RowJudge judge(arithmetic_of(problem, rounding));
  OperandLimits limits(problem, rounding.accumulator);
  for (std::int64_t batch = 0; batch < shape.l; ++batch) {
    std::optional<Sealer> sealer;  // Few batches need one.
    for (std::int64_t row = 0; row < shape.m; ++row) {
      for (std::int64_t token = 0; token < shape.n; ++token) {
        const std::int64_t index = shape.index_of({row, token, batch});
        const OperandLoss loss = limits.loss_of({row, token, batch}, rows[index]);
        allowances[index] = judge(rows[index], loss);
        if (loss.may_overflow || loss.of_a_term > 0 || !judge.is_exact_by_chance(rows[index])) continue;
        if (!sealer) sealer.emplace(problem, batch);
        if (!sealer->is_sealed(Seal::kSigns, {row, 1})) continue;
        allowances[index] = judge.only(rows[index].answer);
        allowances[index].rule = Rule::kRandomSigns;
      }
    }
  }
  return allowances;
}

void apply_contest_rule(const Problem& problem, std::span<Allowance> allowances) {
  constexpr double kTolerance = 1e-3;  // Both rtol and atol.
  for (std::int64_t n = 0; n < problem.shape.l; ++n) {
    const Sealer sealer(problem, n);
    for (std::int64_t i = 0; i < problem.shape.m; ++i) {
      Allowance& allowance = allowances[problem.shape.index_of({i, 0, n})];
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
