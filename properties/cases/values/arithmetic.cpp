// Patterns that show how terms are added and scaled.
#include "properties/cases/values/carry_over.hpp"
#include "properties/cases/values/draft.hpp"
#include "reference/quantiser.hpp"

namespace fp4check::values {
namespace {

int bits_in(std::int64_t value) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value))); }

// Sets an alpha that brings any sum back into the output's range, where the contract has one.
void rescue_large_sums(Draft& draft) {
  if (!draft.may_choose_alpha()) return;
  const double factor = draft.recipe.alpha == AlphaKind::kAny ? 1 + draft.rng.fraction() : 1;
  draft.set_alpha(std::ldexp(factor, -10 - bits_in(draft.shape().k)));
}

// Makes blocks `half` to 2 * half - 1 cancel the first `half`.
void mirror_blocks(Draft& draft, std::int64_t half) {
  const std::int64_t columns = half * draft.problem.block_size();
  const auto repeat = [&](Operand& operand, std::int64_t i, std::int64_t n) {
    operand.values.codes(i, n).copy(columns, operand.values.codes(i, n), 0, columns);
    operand.scales.codes(i, n).copy(half, operand.scales.codes(i, n), 0, half);
  };
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    repeat(draft.problem.a, i, n);
    draft.problem.a.values.codes(i, n).negate(columns, 2 * columns);
    if (i == 0) repeat(draft.problem.b, 0, n);
  });
}

// The exponents of the scale products of fill_absorb: as far apart as the accumulator's spare bits allow.
struct ProductExponents {
  int small, large;
};

ProductExponents draw_product_exponents(Draft& draft, int spare_bits) {
  constexpr int kLeastInFp16 = -14;
  const int least = 2 * draft.scale_type().least_exponent();
  const int most = 2 * draft.scale_type().largest_exponent();
  const int gap = std::min(spare_bits, most - least);
  const int small =
      gap == most - least ? least : draft.rng.between(kLeastInFp16, std::max(kLeastInFp16, std::min(0, most - gap)));
  return {small, std::min(small + gap, most)};
}

Quantised quantise_gaussian(const Format& format, std::int64_t rows, const Shape& shape, Rng& rng) {
  std::vector<float> elements(rows * shape.k * shape.l);
  for (float& element : elements) {  // The sum of eight uniform bytes: close to normal, and the same on every machine.
    const std::uint64_t bits = rng.next();
    const std::uint64_t pairs = (bits & 0x00FF00FF00FF00FFU) + (bits >> 8 & 0x00FF00FF00FF00FFU);
    element = (static_cast<float>(pairs * 0x0001000100010001U >> 48) - 1020) / 209;
  }
  return quantise(elements, rows, shape.k, shape.l, format);
}

void lower_scales(CodeMatrix& scales, int octaves) {
  map_codes(scales,
            [&](Code code) { return std::max(1, static_cast<int>(code) - scales.type->codes_per_octave() * octaves); });
}

}  // namespace

void fill_cancel(Draft& draft) {
  fill_dense(draft);
  const std::int64_t k = draft.shape().k;
  const std::int64_t half = k / draft.problem.block_size() / 2;
  if (half == 0) return;
  mirror_blocks(draft, half);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const CodeRow row = draft.problem.a.values.codes(i, n);
    row.fill(2 * half * draft.problem.block_size(), k, 0);
    if (!draft.rng.one_in(4)) set_somewhere(row, k, {draft.value_type()}, draft.rng);
  });
}

void fill_absorb(Draft& draft) {
  Problem& problem = draft.problem;
  const ElementType& type = draft.value_type();
  const std::int64_t block_size = problem.block_size();
  const std::int64_t half = draft.shape().k / block_size / 2;
  const int spare_bits =
      draft.precision() - bits_in(draft.shape().k * type.units(type.largest()) * type.units(type.largest()));
  if (half == 0 || spare_bits < 0) {
    fill_cancel(draft);
    return;
  }
  Rng& rng = draft.rng;
  const ProductExponents exponents = draw_product_exponents(draft, half == 1 || rng.one_in(4) ? 0 : spare_bits);
  const std::int64_t small_block = rng.below(half);
  const std::int64_t fine_column = rng.below(block_size);  // Holds the least value, among the largest of each block.
  for (Operand* operand : {&problem.a, &problem.b}) {
    operand->values.codes(0, 0).fill(0, 2 * half * block_size, type.largest());
    for (std::int64_t s = 0; s < half; ++s) {
      const int product = s == small_block ? exponents.small : exponents.large;
      operand->scales.codes(0, 0).set(
          s, draft.scale_type().power_of_two(operand == &problem.b ? product / 2 : product - product / 2));
      operand->values.codes(0, 0).set(s * block_size + fine_column, type.least_positive());
    }
    operand->values.copy_first_row();
    operand->scales.copy_first_row();
  }
  mirror_blocks(draft, half);
  // All that does not cancel is one small term of each row.
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t block = small_block + (rng.one_in(2) ? half : 0);
    problem.a.values.codes(i, n).set(block * block_size + fine_column, CodeSet{.type = type, .largest = 3}.draw(rng));
  });
}

void fill_large_scales(Draft& draft) {
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  const Code largest = draft.largest_scale();
  const int choices = rng.pick({1, 7, 16});
  const CodeMap near_largest(draft.scale_type(),
                             [&](Code code) { return largest - code * choices / draft.scale_type().code_count(); });
  for (Operand* operand : {&problem.a, &problem.b}) {
    draw_any_codes(operand->scales, rng);
    near_largest.apply(operand->scales);
  }
  rescue_large_sums(draft);
  if (draft.alpha_is_set) {
    const CodeSet codes{.type = draft.value_type(), .signs = rng.one_in(2)};
    for (Operand* operand : {&problem.a, &problem.b}) codes.fill(operand->values, rng);
    return;
  }
  // One term of the least values still fits fp16.
  const CodeSet least{.type = draft.value_type(), .zeros = false, .largest = 1};
  least.fill(problem.b.values, rng);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (!rng.one_in(4)) set_somewhere(problem.a.values.codes(i, n), draft.shape().k, least, rng);
  });
}

void fill_largest_sum(Draft& draft) {
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  const Code largest_value = draft.value_type().largest();
  problem.a.values.fill(rng.one_in(2) ? largest_value : draft.value_type().negated(largest_value));
  problem.b.values.fill(largest_value);
  rescue_large_sums(draft);
  // The largest scale need not have the largest significand, so odd seeds take the one that has.
  const ElementType& type = draft.scale_type();
  Code scale = draft.largest_scale();
  if (draft.recipe.seed % 2 == 1) scale -= (scale + 1) % type.codes_per_octave();
  const bool any_sum_fits = draft.alpha_is_set || (!draft.is_narrow() && draft.recipe.output != OutputType::kF16);
  if (!any_sum_fits) {  // A term is under 2^7 times the scales' powers of two, and the sum has to stay under 2^15.
    const int exponent = std::max(type.least_normal_exponent(), (7 - bits_in(draft.shape().k)) / 2);
    scale = type.power_of_two(exponent, scale % type.codes_per_octave());
  }
  for (Operand* operand : {&problem.a, &problem.b}) operand->scales.fill(scale);
  // A kernel that sums in units of the least scale needs many more bits once one scale is small.
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (i + n > 0) change_one_factor(problem, Role::kSfa, {i, 0, n}, rng.between(1, 16), rng);
  });
}

void fill_gaussian(Draft& draft) {
  constexpr std::int64_t kMostElements = 1 << 22;  // The quantiser would dwarf the check on more.
  const Shape& shape = draft.shape();
  if (std::max(shape.m, shape.n) * shape.k * shape.l > kMostElements) {
    const Shape whole = shape;
    const Formats formats = draft.problem.formats();
    draft.problem = blank_sketch(whole, formats);
    draft.problem.output = draft.recipe.output;
    fill_random(draft);
    carry_over(draft, Carry::kVaried, whole.n, formats);
    return;
  }
  Quantised a = quantise_gaussian(*draft.problem.a.format, shape.m, shape, draft.rng);
  Quantised b = quantise_gaussian(*draft.problem.b.format, shape.n, shape, draft.rng);
  if (draft.may_choose_alpha()) {
    draft.set_alpha(a.global_scale * b.global_scale);
  } else {  // Without its global scale, a typical NVFP4 element is 2^9. The sum should stay near 2^13.
    const int enlarged = static_cast<int>(a.format == &kNvfp4) + static_cast<int>(b.format == &kNvfp4);
    const int excess = std::max(0, 9 * enlarged + bits_in(shape.k) - 13);
    const int in_a = b.format == &kNvfp4 ? (enlarged - 1) * excess / 2 : excess;
    if (a.format == &kNvfp4) lower_scales(a.scales, in_a);
    if (b.format == &kNvfp4) lower_scales(b.scales, excess - in_a);
  }
  draft.problem.a = std::move(a);
  draft.problem.b = std::move(b);
}

void fill_random(Draft& draft) {
  for (Operand* operand : {&draft.problem.a, &draft.problem.b})
    CodeSet{draft.value_type()}.fill(operand->values, draft.rng);
  const bool narrow = draft.is_narrow() || draft.recipe.output == OutputType::kF16;
  fill_free_scales(draft, narrow ? std::max(4096.0 / static_cast<double>(draft.shape().k), 1.0) : 1e6);
}

}  // namespace fp4check::values
