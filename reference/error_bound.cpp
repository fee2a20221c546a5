#include "reference/error_bound.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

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

double smallest_scale(const ByteMatrix& scales) {
  std::uint8_t smallest = kScaleOne.bits;
  for (const std::uint8_t byte : scales.bytes) {
    const auto magnitude = static_cast<std::uint8_t>(byte & 0x7F);
    if (magnitude != 0) smallest = std::min(smallest, magnitude);
  }
  return decode(E4m3{smallest});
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

  Allowance operator()(const RowTerms& terms) const {
    const OutputType output = arithmetic_.output;
    const OutputBits answer = terms.nan ? quiet_nan(output) : round_sum_to_output(terms.sum, arithmetic_.alpha, output);
    if (terms.nan || arithmetic_.accumulator == Accumulator::kExact) return only(answer);

    const double magnitude = static_cast<double>(terms.magnitude) * kTermUnit;
    const double peak = magnitude * std::max(1.0, size_);
    if (!alpha_is_safe_ || peak > format_.max_finite) return {answer, -kInfinity, kInfinity, Evidence::kNone, true};
    if (is_exact(terms)) return only(answer);

    const double roundings = terms.count + kRoundingsBeyondCount;
    const double half_ulp = 1 / whole_numbers_;
    // A whole ulp a step, since tensor cores truncate.
    const double error = std::expm1(roundings * std::log1p(2 * half_ulp)) * magnitude * size_ + roundings * finest_;
    const double value = static_cast<double>(terms.sum) * kTermUnit * arithmetic_.alpha;
    const bool may_overflow = peak * std::exp(roundings * half_ulp) > format_.max_finite;
    return {answer, decode(round_to_output(value - error, output), output),
            decode(round_to_output(value + error, output), output),
            error < std::abs(value) ? Evidence::kBounded : Evidence::kNone, may_overflow};
  }

 private:
  // Every partial sum is then a whole number of one unit that the accumulator holds, with alpha or without.
  bool is_exact(const RowTerms& terms) const {
    if (terms.count == 0) return true;
    const double unit = static_cast<double>(std::int64_t{1} << terms.grain) * kTermUnit;
    return static_cast<double>(terms.magnitude >> terms.grain) * alpha_.odd <= whole_numbers_ &&
           unit * alpha_.unit >= finest_;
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
          scaled ? smallest_scale(problem.sfa) * smallest_scale(problem.sfb) : 1};
}

Allowance allowance_for(const RowTerms& terms, const Arithmetic& arithmetic) { return RowJudge(arithmetic)(terms); }

std::vector<Allowance> allowances_for(const Problem& problem, Accumulator accumulator, int threads) {
  const std::vector<RowTerms> rows = fast_row_terms(view_of(problem), threads);
  std::vector<Allowance> allowances(rows.size());
  std::ranges::transform(rows, allowances.begin(), RowJudge(arithmetic_of(problem, accumulator)));
  return allowances;
}

}  // namespace fp4check
