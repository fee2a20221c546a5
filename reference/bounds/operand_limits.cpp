#include "reference/bounds/operand_limits.hpp"

#include <bit>
#include <climits>
#include <cmath>

namespace fp4check {
namespace {

// The bits that a tensor core keeps below its largest product, and those of the FP4 instructions below two scales.
constexpr int kAlignedBits = 24, kAlignedFp4Bits = 35;

// The least or the largest product of two or more of the factors. Zeros stand for factors that are not there.
template <typename Order>
double extreme_product(std::array<double, 6> factors, Order is_further) {
  const auto end = std::ranges::remove(factors, 0.0).begin();
  if (end - factors.begin() < 2) return 1;
  double product = 1;
  for (auto factor = factors.begin(); factor != end; ++factor) {
    std::iter_swap(factor, std::min_element(factor, end, is_further));
    if (factor - factors.begin() < 2 || is_further(*factor, 1)) product *= *factor;
  }
  return product;
}

// A tensor core takes a subnormal operand's exponent to be the least normal one. An element that is decoded by a
// shift is subnormal below 1, and fp16 has ten octaves of subnormals.
int counted_exponent(const Format& format, double element, double scale) {
  const int own = exponent_of(element);
  if (!format.has_scales) return std::max(own, format.value.least_normal_exponent());
  const int as_stored = &format.value == &kE4m3 ? format.value.least_normal_exponent() + exponent_of(scale) : own;
  return std::max({own, as_stored, std::min(0, own + floats::kHalf.mantissa_bits())});
}

// A kernel shifts one operand at most, but a float may be subnormal beside it.
int product_exponent(const Formats& formats, double a, double sfa, double b, double sfb) {
  const int counted_a = counted_exponent(*formats.a, a, sfa), counted_b = counted_exponent(*formats.b, b, sfb);
  if (&formats.b->value != &kE2m1 || &formats.a->value != &kE2m1) return counted_a + counted_b;
  return std::max(counted_a + exponent_of(b), exponent_of(a) + counted_b);
}

void take(double number, double& largest, double& finest) {
  if (!(std::abs(number) > 0) || std::isinf(number)) return;
  largest = std::max(largest, std::abs(number));
  finest = finest == 0 ? two_to(grain_of(number)) : std::min(finest, two_to(grain_of(number)));
}

// The same for a run of values. Returns the sum of their magnitudes.
double take_all(const ConstCodeRow& values, std::int64_t first, std::int64_t last, double& largest, double& finest) {
  constexpr int kNoGrain = 1 << 16;
  double total = 0, most = 0;
  int grain = kNoGrain / 2;
  for (std::int64_t j = first; j < last; ++j) {
    const double size = std::abs(values.number(j));
    total += size;
    most = std::max(most, size);
    grain = std::min(grain, grain_of(size) + static_cast<int>(!(size > 0)) * kNoGrain);
  }
  if (most > 0) largest = std::min(most, double{std::numeric_limits<float>::max()}), finest = two_to(grain);
  return total;
}

}  // namespace

OperandLimits::OperandLimits(const Problem& problem, Accumulator accumulator)
    : problem_(problem),
      accumulator_(accumulator),
      group_size_(problem.b.format->has_scales ? std::min(problem.block_size(), problem.b.format->block_size)
                                               : problem.block_size()),
      tokens_(problem.shape.n) {
  if (accumulator == Accumulator::kExact) return;
  // Any two NVFP4 factors fit fp32, and a kernel that adds in fp16 has to keep its scales out of it.
  if (problem.formats() == Formats()) {
    largest_alignment_ = exponent_of(nvfp4::kLargestValue * nvfp4::kLargestScale) + 1 - kAlignedBits;
    return;
  }
  const Extremes a = extremes_of(problem.a, group_size_), b = extremes_of(problem.b, group_size_);
  const OperandLoss loss = range_loss(a, b);
  is_in_range_ = !loss.may_overflow && loss.of_a_term == 0;
  largest_alignment_ = alignment_exponent(a, b);
}

OperandLimits::Extremes OperandLimits::extremes_of(const Operand& operand, std::int64_t group_size) {
  const ElementType& type = operand.format->value;
  Extremes all;
  if (type.is_wide()) {
    take_all(operand.values.codes(0, 0), 0, operand.values.places(), all.largest, all.finest);
  } else {
    for (const Code code : {type.least_positive(), type.largest()}) take(type.decode(code), all.largest, all.finest);
  }
  all.total = all.largest * static_cast<double>(group_size);
  for (const Code code : operand.scales.distinct_codes())
    take(operand.format->scale.decode(code), all.largest_scale, all.finest_scale);
  return all;
}

const std::vector<OperandLimits::Extremes>& OperandLimits::groups_of(const Operand& operand, std::int64_t i,
                                                                     std::int64_t batch, RowExtremes& cache) const {
  const std::int64_t k = problem_.shape.k, row = batch * operand.values.rows + i;
  if (std::exchange(cache.row, row) == row) return cache.groups;
  cache.groups.assign(ceil_div(k, group_size_), {});
  const ConstCodeRow values = operand.values.codes(i, batch);
  for (std::int64_t first = 0; Extremes& group : cache.groups) {
    const std::int64_t last = std::min(k, first + group_size_);
    if (operand.format->has_scales) take(operand.scale_at(i, first, batch), group.largest_scale, group.finest_scale);
    const auto [begin, end] = values.trimmed(first, round_up(last, operand.values.codes_per_column()), 0);
    group.total = take_all(values, begin, end, group.largest, group.finest);
    first = last;
  }
  cache.exponents = exponents_of(*operand.format, cache.groups);
  return cache.groups;
}

std::vector<OperandLimits::Exponents> OperandLimits::exponents_of(const Format& format,
                                                                  const std::vector<Extremes>& groups) const {
  constexpr std::int16_t kOfZero = -4096;
  const bool are_both_fp4 = &problem_.a.format->value == &kE2m1 && &problem_.b.format->value == &kE2m1;
  const Exponents::Vector none = Exponents::Vector{} + kOfZero;
  std::vector<Exponents> runs((groups.size() + Exponents::kGroups - 1) / Exponents::kGroups, {none, none, none});
  for (std::size_t g = 0; g < groups.size(); ++g) {
    Exponents& run = runs[g / Exponents::kGroups];
    const std::size_t i = g % Exponents::kGroups;
    const double scale = format.has_scales ? groups[g].largest_scale : 1, element = groups[g].largest * scale;
    if (groups[g].largest_scale > 0) run.scale[i] = static_cast<std::int16_t>(exponent_of(scale));
    if (element == 0) continue;
    run.counted[i] = static_cast<std::int16_t>(counted_exponent(format, element, scale));
    run.own[i] = are_both_fp4 ? static_cast<std::int16_t>(exponent_of(element)) : run.counted[i];
  }
  return runs;
}

OperandLoss OperandLimits::range_loss(const Extremes& a, const Extremes& b) const {
  const FloatFormat format = format_of(accumulator_);
  double alpha = 0, finest_alpha = 0;
  if (std::abs(problem_.alpha) != 1) take(problem_.alpha, alpha, finest_alpha);
  // Every input fits a type with fp32's range as it is. In fp16 even one factor alone may not.
  const double alone = accumulator_ == Accumulator::kFp16 ? 1 : 0;
  const double largest =
      extreme_product({a.total, a.largest_scale, b.largest, b.largest_scale, alpha, alone}, std::greater());
  const double least =
      extreme_product({a.finest, a.finest_scale, b.finest, b.finest_scale, finest_alpha, alone}, std::less());
  const double finest = two_to(finest_exponent(format));
  const bool underflows = a.largest > 0 && b.largest > 0 && std::min(least, b.finest) < finest;
  // Each of a term's four multiplications may lose `finest`, which the factors that are still to come enlarge.
  const double growth = std::max({1.0, largest, a.largest, a.largest_scale, b.largest, b.largest_scale, alpha});
  // A block of a may hold two groups.
  return {2 * largest > format.max_finite, underflows ? 4 * finest * growth : 0};
}

// At least that of the step at which a tensor core cuts off any term of these values.
int OperandLimits::alignment_exponent(const Extremes& a, const Extremes& b) const {
  const double sfb = problem_.b.format->has_scales ? b.largest_scale : 1;
  int exponent = INT_MIN;
  // The FP4 instructions go by a block's scales, whatever its values.
  if (a.largest_scale > 0 && b.largest_scale > 0)
    exponent = exponent_of(a.largest_scale) + exponent_of(sfb) - kAlignedFp4Bits;
  if (a.largest * a.largest_scale * b.largest * sfb == 0) return exponent;
  return std::max(exponent, product_exponent(problem_.formats(), a.largest * a.largest_scale, a.largest_scale,
                                             b.largest * sfb, sfb) -
                                kAlignedBits);
}

inline bool OperandLimits::any_alignment_above(const Exponents& a, const Exponents& b, int exponent) {
  const auto of_scales = static_cast<std::int16_t>(exponent + kAlignedFp4Bits);
  const auto of_products = static_cast<std::int16_t>(exponent + kAlignedBits);
  const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(
      (a.scale + b.scale > of_scales) | (a.counted + b.own > of_products) | (a.own + b.counted > of_products));
  return (low | high) != 0;
}

// The step at which a tensor core cuts each product off, where that can lose bits that fp32 would keep; else 0.
double OperandLimits::alignment_step(const Output& output, const RowTerms& terms) {
  // Up to the size of the terms themselves, this is the rounding of fp32 that the rules allow for anyway.
  const int covered = std::max(terms.grain, exponent_of(terms.magnitude) - kAlignedBits);
  if (largest_alignment_ <= covered) return 0;
  const auto [row, token, batch] = output;
  const std::vector<Extremes>& a_groups = groups_of(problem_.a, row, batch, row_);
  const std::vector<Extremes>& b_groups = groups_of(problem_.b, token, batch, tokens_[token]);
  const ConstCodeRow a_values = problem_.a.values.codes(row, batch), b_values = problem_.b.values.codes(token, batch);
  int step = covered;
  const auto look_into = [&](std::int64_t g) {
    Extremes a = a_groups[g], b = b_groups[g];
    if (alignment_exponent(a, b) <= step) return;
    for (std::int64_t j = g * group_size_; j < std::min(problem_.shape.k, (g + 1) * group_size_); ++j) {
      a.largest = std::abs(a_values.number(j));
      b.largest = std::abs(b_values.number(j));
      step = std::max(step, alignment_exponent(a, b));
    }
  };
  const std::span<const Exponents> a_runs = row_.exponents, b_runs = tokens_[token].exponents;
  for (std::size_t run = 0; run < a_runs.size(); ++run) {
    if (!any_alignment_above(a_runs[run], b_runs[run], step)) continue;
    for (std::size_t g = run * Exponents::kGroups; g < std::min(a_groups.size(), (run + 1) * Exponents::kGroups); ++g)
      look_into(static_cast<std::int64_t>(g));
  }
  return step > covered ? two_to(step) : 0;
}

OperandLoss OperandLimits::loss_of(const Output& output, const RowTerms& terms) {
  OperandLoss loss;
  if (accumulator_ == Accumulator::kExact || !terms.is_finite()) return loss;
  if (!is_in_range_) {
    const std::vector<Extremes>& a = groups_of(problem_.a, output.row, output.batch, row_);
    const std::vector<Extremes>& b = groups_of(problem_.b, output.token, output.batch, tokens_[output.token]);
    for (std::size_t g = 0; g < a.size() && !loss.may_overflow; ++g) {
      const OperandLoss of_group = range_loss(a[g], b[g]);
      loss = {of_group.may_overflow, std::max(loss.of_a_term, of_group.of_a_term)};
    }
  }
  if (terms.count == 0) return {loss.may_overflow};
  loss.of_a_term += alignment_step(output, terms) * std::abs(problem_.alpha);
  return loss;
}

}  // namespace fp4check
