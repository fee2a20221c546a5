#include "reference/fast/token.hpp"

#include <climits>
#include <cmath>
#include <numeric>

#include "reference/exact_sum.hpp"

namespace fp4check {
namespace {

// Takes the top bits off all terms at once, as whole numbers whose sum fits 64 bits, until nothing is left of them.
void split_into_parts(std::span<double> terms, double magnitude, std::vector<Part>& parts) {
  while (magnitude > 0) {
    Part& part = parts.emplace_back(Part{0, exponent_of(magnitude) - 61});
    const double unit = two_to(part.exponent), inverse = two_to(-part.exponent);
    magnitude = 0;
    for (double& term : terms) {
      const auto whole = static_cast<std::int64_t>(term * inverse);
      part.significand += whole;
      term -= static_cast<double>(whole) * unit;
      magnitude += std::abs(term);
    }
  }
}

constexpr int kWideDigitBits = 31;  // Beside a sign.

}  // namespace

Token::Token(const GemvView& inputs) : inputs_(inputs), row_(*inputs.formats.b, inputs.b, inputs.sfb, inputs.shape.k) {}

void Token::load(std::int64_t token, std::int64_t batch) {
  row_.load(token, batch);
  is_decoded_ = has_fixed_point_ = false;
  digits_.clear();
}

void Token::decode() {
  if (std::exchange(is_decoded_, true)) return;
  const auto& [columns, numbers] = row_.non_zeros();
  numbers_.assign(inputs_.shape.k, 0);
  for (std::size_t i = 0; i < columns.size(); ++i) numbers_[columns[i]] = numbers[i];
  is_finite_ = std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
}

const Token::FixedPoint* Token::fixed_point() {
  constexpr int kMostBits = 60;
  decode();
  if (!is_finite_) return nullptr;
  if (!std::exchange(has_fixed_point_, true)) {
    const std::span<const double> numbers = row_.non_zeros().numbers;
    int least = numbers.empty() ? 0 : grain_of(numbers.front()), most = least;
    for (const double number : numbers)
      least = std::min(least, grain_of(number)), most = std::max(most, exponent_of(number));
    fixed_point_.exponent = least;
    fixed_point_.bits = most - least + 1;
    fixed_point_.units.resize(fixed_point_.bits <= kMostBits ? numbers_.size() : 0);
    for (std::size_t j = 0; j < fixed_point_.units.size(); ++j)
      fixed_point_.units[j] = static_cast<std::int64_t>(numbers_[j] * two_to(-least));
  }
  return fixed_point_.bits <= kMostBits ? &fixed_point_ : nullptr;
}

RowTerms Token::terms_with(OperandRow& a) {
  decode();
  const auto& [columns, weights] = a.non_zeros();
  thread_local std::vector<double> scratch;
  thread_local std::vector<Part> parts;
  if (!is_finite_) {  // The zeros of a count too, since 0 times infinity is NaN.
    scratch.assign(numbers_.size(), 0);
    for (std::size_t i = 0; i < columns.size(); ++i) scratch[columns[i]] = weights[i];
    return RowTerms::not_finite(std::inner_product(scratch.begin(), scratch.end(), numbers_.begin(), 0.0), inputs_);
  }
  if (scratch.size() < columns.size()) scratch.resize(columns.size());
  const std::span<double> terms(scratch.data(), columns.size());
  const double* numbers = numbers_.data();
  double sum = 0, magnitude = 0;
  int count = 0, grain = INT_MAX;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const double term = terms[i] = weights[i] * numbers[columns[i]];
    const int is_zero = static_cast<int>(term == 0);
    sum += term;
    magnitude += std::abs(term);
    count += 1 - is_zero;
    grain = std::min(grain, grain_of(term) + (is_zero << 16));  // With no branch: a zero's is too large to count.
  }
  RowTerms row{sum, magnitude, count, grain};
  if (!row.is_finite()) return RowTerms::not_finite(row.sum, inputs_);
  if (row.count == 0) row.grain = 0;
  parts.clear();
  if (row.grains() < 0x1p53) {  // Then no partial sum was rounded.
    parts.push_back(part_of(row.sum));
  } else {
    split_into_parts(terms, row.magnitude, parts);
  }
  const RoundedSum exact = add_exactly(parts, inputs_.alpha, inputs_.output);
  row.sum = exact.sum;
  row.answer = exact.answer;
  return row;
}

void Token::split_into_digits() {
  const std::vector<std::int64_t>& units = fixed_point_.units;
  for (int first = 0; first < fixed_point_.bits; first += kWideDigitBits) {
    std::vector<IntegerBlock>& digits = digits_.emplace_back(kMxfp8.blocks(std::ssize(units)));
    for (std::size_t j = 0; j < units.size(); ++j)
      digits[j / kMxfp8.block_size].numbers[j % kMxfp8.block_size] =
          static_cast<std::int32_t>(units[j] / (std::int64_t{1} << first) % (std::int64_t{1} << kWideDigitBits));
  }
}

std::optional<OutputBits> Token::fixed_point_answer(OperandRow& a) {
  constexpr int kLowBits = 62;
  const IntegerRow* row = a.as_mxfp8();
  if (row == nullptr || row->has_nan || row->largest_scale - row->least_scale > kMostScaleBits ||
      fixed_point() == nullptr)
    return std::nullopt;
  if (digits_.empty()) split_into_digits();
  thread_local std::vector<Part> parts;
  parts.clear();
  int exponent = kE4m3.least_exponent() + kE8m0.step_exponent(row->least_scale) + fixed_point_.exponent;
  for (const std::vector<IntegerBlock>& digits : digits_) {
    const __int128 total = multiply_blocks(*row, digits.data());
    parts.push_back({static_cast<std::int64_t>(total & ((std::int64_t{1} << kLowBits) - 1)), exponent});
    parts.push_back({static_cast<std::int64_t>(total >> kLowBits), exponent + kLowBits});
    exponent += kWideDigitBits;
  }
  return add_exactly(parts, inputs_.alpha, inputs_.output).answer;
}

}  // namespace fp4check
