#include "reference/bounds/rms_limit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference/bounds/operand_limits.hpp"
#include "reference/bounds/seal.hpp"

namespace fp4check {
namespace {

constexpr double square(double value) { return value * value; }

// An output whose terms and answer are in range.
struct OrdinaryRow {
  std::int64_t index;
  double exact, answer;  // Before and after the rounding to the output type.
  double spread;         // The RMS of `exact` over all signs of its terms.
  double count;
  double lost;  // What its factors may cost it.
};

std::vector<OrdinaryRow> ordinary_rows(const Problem& problem, std::int64_t token, std::int64_t batch,
                                       std::span<const RowTerms> terms, const Arithmetic& arithmetic) {
  const Shape& shape = problem.shape;
  std::vector<double> b_squares(shape.k);
  for (std::int64_t j = 0; j < shape.k; ++j) b_squares[j] = square(problem.b.element(token, j, batch));
  const std::int64_t block_size = problem.block_size();
  OperandLimits limits(problem, arithmetic.rounding.accumulator);
  std::vector<OrdinaryRow> rows;
  for (std::int64_t i = 0; i < shape.m; ++i) {
    const std::int64_t index = shape.index_of({i, token, batch});
    const RowTerms& row = terms[index];
    const double answer = decode(row.answer, problem.output);
    const OperandLoss loss = limits.loss_of({i, token, batch}, row);
    if (row.count == 0 || !std::isfinite(answer) || !is_in_range(row, arithmetic) || loss.may_overflow) continue;
    double squares = 0;
    const ConstCodeRow values = problem.a.values.codes(i, batch);
    for (std::int64_t start = 0; start < shape.k; start += block_size) {
      double block = 0;
      for (std::int64_t j = start; j < std::min(shape.k, start + block_size); ++j)
        block += square(values.number(j)) * b_squares[j];
      squares += block * square(problem.a.scale_at(i, start, batch));
    }
    const double spread = std::sqrt(squares) * std::abs(problem.alpha);
    // A sound sum strays from the answer, and must not reach infinity by that alone.
    constexpr double kSpreadsOfRoom = 12;
    if (spread == 0 || kSpreadsOfRoom * spread > format_of(problem.output).max_finite) continue;
    rows.push_back(
        {index, row.sum * problem.alpha, answer, spread, static_cast<double>(row.count), row.count * loss.of_a_term});
  }
  return rows;
}

// The least share of a term that is left after so many additions toward zero, which lose half an ulp on average.
double share_left(double additions, double ulp) {
  const double halvings = additions * ulp / 2;
  constexpr double kPartOfABinade = 0.94;  // The least of (1 + x) / 2^x over that of its best case, for x from 0 to 1.
  return std::max(1 - halvings, kPartOfABinade * std::exp2(-halvings));
}

RmsLimit statistical_limit(std::span<const OrdinaryRow> rows, const Arithmetic& arithmetic) {
  constexpr double kLogOfOdds = 64 * std::numbers::ln2;
  constexpr double kOtherRoundings = 4;  // As in the bound of one output.
  const FloatFormat format = format_of(arithmetic.rounding.accumulator);
  const double ulp = two_to(1 - format.precision);  // Relative to the power of two below.
  const auto stores = static_cast<double>(arithmetic.rounding.output_roundings);
  const double finest = two_to(finest_exponent(
      format_of(arithmetic.rounding.has_fp16_range(arithmetic.output) ? OutputType::kF16 : OutputType::kF32)));
  const auto count = static_cast<double>(rows.size());
  const double margin = std::sqrt(1 + 2 * std::sqrt(kLogOfOdds / count) + 2 * kLogOfOdds / count);
  const double store = stores * two_to(-format_of(arithmetic.output).precision);
  RmsLimit limit;
  for (const OrdinaryRow& row : rows) {
    const double least = share_left(row.count, ulp);
    const double share = (1 - least) / 2 + (std::sqrt(row.count) / 2 + kOtherRoundings) * ulp + store;
    const double underflow = (row.count + kOtherRoundings + stores - 1) * finest + row.lost;
    limit.outputs.push_back({row.index, (1 + least) / 2 * row.exact, margin * (share * row.spread + underflow)});
  }
  return limit;
}

RmsLimit promised_limit(std::span<const OrdinaryRow> rows, double max_error) {
  double answers = 0, spreads = 0, roundings = 0;
  for (const OrdinaryRow& row : rows) {
    answers += square(row.exact);
    spreads += square(row.spread);
    roundings += square(row.answer - row.exact);
  }
  // Answers that are small by chance make no error small, and no kernel can avoid the rounding of its outputs.
  const double allowed = max_error * std::sqrt(std::max(answers, spreads)) + std::sqrt(roundings);
  const double radius = allowed / std::sqrt(static_cast<double>(rows.size()));
  RmsLimit limit{Rule::kMaxError};
  for (const OrdinaryRow& row : rows) limit.outputs.push_back({row.index, row.exact, radius});
  return limit;
}

template <typename ValueOf>
bool is_kept(const RmsLimit& limit, ValueOf value_of) {
  double squares = 0;
  for (const RmsLimit::Entry& output : limit.outputs)
    squares += square((value_of(output.index) - output.centre) / output.radius);
  return squares <= static_cast<double>(limit.outputs.size());  // NaN fails.
}

}  // namespace

bool RmsLimit::rules_out_zeros() const {
  return !is_kept(*this, [](std::int64_t) { return 0.0; });
}

void RmsLimit::enforce(std::span<const OutputBits> got, OutputType type, std::span<Allowance> allowances) const {
  if (is_kept(*this, [&](std::int64_t index) { return decode(got[index], type); })) return;
  for (const Entry& output : outputs) {
    Allowance& allowance = allowances[output.index];
    if (!allowance.accepts(decode(got[output.index], type))) continue;
    const double answer = decode(allowance.answer, type);
    allowance.low = std::max(allowance.low, std::min(answer, output.centre - output.radius));
    allowance.high = std::min(allowance.high, std::max(answer, output.centre + output.radius));
    allowance.may_overflow = false;
    allowance.rule = rule;
    if (allowance.evidence == Evidence::kNone) allowance.evidence = Evidence::kBounded;
  }
}

std::vector<RmsLimit> rms_limits_for(const Problem& problem, const Rounding& rounding, std::optional<double> max_error,
                                     int threads) {
  const bool is_narrow = has_16_bits(rounding.accumulator);
  std::vector<RmsLimit> limits;
  if (!is_narrow && !max_error) return limits;
  std::vector<RowTerms> terms;
  for (std::int64_t batch = 0; batch < problem.shape.l; ++batch) {
    const Sealer sealer(problem, batch);
    const bool has_random_signs = is_narrow && sealer.is_sealed(Seal::kSigns, {0, problem.shape.m});
    const bool is_promised = max_error && sealer.is_sealed(Seal::kZeroSigns, {0, problem.shape.m});
    if (!has_random_signs && !is_promised) continue;
    if (terms.empty()) terms = fast_row_terms(view_of(problem), threads);
    const Arithmetic arithmetic = arithmetic_of(problem, rounding);
    for (std::int64_t token = 0; token < problem.shape.n; ++token) {
      const std::vector<OrdinaryRow> rows = ordinary_rows(problem, token, batch, terms, arithmetic);
      if (rows.empty()) continue;
      if (has_random_signs) limits.push_back(statistical_limit(rows, arithmetic));
      if (is_promised) limits.push_back(promised_limit(rows, *max_error));
    }
  }
  return limits;
}

}  // namespace fp4check
