// Patterns that show whether each element and scale is found and decoded.
#include "properties/cases/values/draft.hpp"

namespace fp4check::values {
namespace {

// Of two scales. Times the largest product of two values, it still fits fp16.
double largest_scale_product(const Draft& draft) {
  const double largest_value = draft.value_type().decode(draft.value_type().largest());
  return 57600 / (largest_value * largest_value);
}

// Leaves a bit for the scales and a margin for rows above the mean.
double unit_budget(const Draft& draft) { return std::ldexp(0.4, draft.precision()); }

void keep_some_of_b(Draft& draft, std::int64_t terms) {
  CodeMatrix& b = draft.problem.b.values;
  b.fill(0);
  for (std::int64_t n = 0; n < b.batches; ++n) {
    for (std::int64_t t = 0; t < terms; ++t) set_somewhere(b.codes(0, n), b.length, non_zero_values(draft), draft.rng);
  }
}

void keep_some_of_sfa(Draft& draft, std::int64_t blocks) {
  CodeMatrix& sfa = draft.problem.a.scales;
  const CodeMatrix drawn = std::exchange(sfa, CodeMatrix(*sfa.type, sfa.rows, sfa.length, sfa.batches));
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    for (std::int64_t t = 0; t < blocks; ++t) {
      const std::int64_t s = draw_column(draft.shape().k, draft.rng) / draft.problem.block_size();
      sfa.codes(i, n).set(s, drawn.codes(i, n)[s]);
    }
  });
}

// Under any sfa, so that each swept shape meets each scale.
void put_single_term(Draft& draft, std::int64_t i, std::int64_t n) {
  const std::int64_t column = draw_column(draft.shape().k, draft.rng);
  const std::int64_t block = column / draft.problem.block_size();
  const Code partner = largest_partner(draft, draft.problem.b.scales.codes(0, n)[block], largest_scale_product(draft));
  draft.problem.a.values.codes(i, n).set(column, non_zero_values(draft).draw(draft.rng));
  draft.problem.a.scales.codes(i, n).set(block, 1 + static_cast<int>(draft.rng.below(partner)));
}

// Largest values of one sign give the largest dot product, and a few least ones among them set its last bit.
void fill_with_largest_values(Draft& draft) {
  constexpr std::int64_t kPeriodOfTheLeast = 14;
  const ElementType& type = draft.value_type();
  const bool is_negative = draft.rng.below(2) == 1;
  const bool with_least = draft.rng.one_in(2);
  for (CodeMatrix* values : {&draft.problem.a.values, &draft.problem.b.values}) {
    const CodeRow row = values->codes(0, 0);
    row.fill(0, values->length, type.largest());
    for (std::int64_t j = kPeriodOfTheLeast / 2; with_least && j < values->length; j += kPeriodOfTheLeast)
      row.set(j, type.least_positive());
    if (is_negative && values == &draft.problem.a.values) row.negate(0, values->length);
    values->copy_first_row();
  }
}

// Zeros whole rows, their starts, blocks and scales. One row in `whole_rows_in` is all zero.
void punch_zeros(Operand& operand, std::int64_t i, std::int64_t n, int whole_rows_in, Rng& rng) {
  enum Zeros : std::uint8_t { kPositive, kNegative, kAlternating };
  const Zeros zeros = rng.pick({kPositive, kPositive, kNegative, kAlternating});
  const CodeRow values = operand.values.codes(i, n);
  const Code negative_zero = operand.format->value.negated(0);
  const auto clear = [&](std::int64_t first, std::int64_t last) {
    last = std::min(last, operand.values.length);
    values.fill(first, last, zeros == kNegative ? negative_zero : 0);
    for (std::int64_t j = first + 1; zeros == kAlternating && j < last; j += 2) values.set(j, negative_zero);
  };
  if (rng.one_in(whole_rows_in)) clear(0, operand.values.length);
  if (rng.one_in(whole_rows_in)) operand.scales.codes(i, n).fill(0, operand.scales.length, 0);
  if (rng.one_in(4)) clear(0, 2 * rng.below(ceil_div(operand.values.length, 2)));
  for (std::int64_t s = rng.below(5); s < operand.scales.length; s += 1 + rng.below(8)) {
    if (rng.one_in(2)) {
      operand.scales.codes(i, n).set(s, 0);
    } else {
      clear(s * operand.format->block_size, (s + 1) * operand.format->block_size);
    }
  }
}

}  // namespace

void fill_dense(Draft& draft) {
  Rng& rng = draft.rng;
  CodeSet codes{.type = draft.value_type(), .zeros = rng.one_in(2), .signs = !rng.one_in(5)};
  const auto k = static_cast<double>(draft.shape().k);
  const double budget = unit_budget(draft);
  if (rng.one_in(2) && k <= budget) {  // Smaller codes can keep the whole row.
    while (k * codes.term_units() > budget) --codes.largest;
  }
  codes.fill(draft.problem.a.values, rng);
  codes.fill(draft.problem.b.values, rng);
  const double terms = std::min(k, budget / codes.term_units());
  fill_balanced_scales(draft, terms * codes.term_units());
  if (terms == k) return;
  if (rng.one_in(2)) {
    keep_some_of_b(draft, static_cast<std::int64_t>(terms * 0.8));
  } else {
    keep_some_of_sfa(draft, std::max<std::int64_t>(1, static_cast<std::int64_t>(terms) / draft.problem.block_size()));
  }
}

void fill_comb(Draft& draft) {
  Rng& rng = draft.rng;
  const Shape& shape = draft.shape();
  const double budget = unit_budget(draft);
  const bool has_single_terms = shape.m >= 16;  // With rows to spare, every fourth holds one term.
  const std::int64_t teeth = has_single_terms ? shape.m - shape.m / 4 : shape.m;
  const auto wanted = static_cast<double>(std::min(shape.k, std::max<std::int64_t>(ceil_div(shape.k, teeth), 8)));
  CodeSet codes = non_zero_values(draft);
  while (codes.largest > 1 && wanted * codes.term_units() > budget) --codes.largest;
  const auto terms = static_cast<std::int64_t>(std::min(wanted, budget / codes.term_units()));
  const std::int64_t period = ceil_div(shape.k, terms);

  codes.fill(draft.problem.b.values, rng);
  fill_balanced_scales(draft, static_cast<double>(terms + 2) * codes.term_units());
  std::int64_t turn = rng.below(period);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (has_single_terms && (i + n) % 4 == i / 4 % 4) {
      put_single_term(draft, i, n);
      return;
    }
    const CodeRow row = draft.problem.a.values.codes(i, n);
    for (std::int64_t j = turn++ % period; j < shape.k; j += period) row.set(j, codes.draw(rng));
    set_somewhere(row, shape.k, codes, rng);
    row.set(shape.k - 1, codes.draw(rng));
  });
}

void fill_one_hot(Draft& draft) {
  const CodeSet codes = non_zero_values(draft);
  codes.fill(draft.problem.b.values, draft.rng);
  fill_free_scales(draft, largest_scale_product(draft));
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    set_somewhere(draft.problem.a.values.codes(i, n), draft.shape().k, codes, draft.rng);
  });
}

void fill_one_hot_vector(Draft& draft) {
  CodeSet{draft.value_type()}.fill(draft.problem.a.values, draft.rng);
  fill_free_scales(draft, largest_scale_product(draft));
  keep_some_of_b(draft, 1);
}

void fill_one_block(Draft& draft) {
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  for (Operand* operand : {&problem.a, &problem.b}) CodeSet{draft.value_type()}.fill(operand->values, rng);
  if (!rng.one_in(3)) fill_with_largest_values(draft);
  fill_free_scales(draft, 64);
  if (draft.is_narrow()) {  // A block's dot product leaves no bits for a mantissa.
    const ElementType& type = draft.scale_type();
    const CodeMap powers(type,
                         [&type](Code code) { return std::max(type.without_mantissa(code), type.least_positive()); });
    for (Operand* operand : {&problem.a, &problem.b}) powers.apply(operand->scales);
  }
  if (rng.one_in(2)) {
    keep_some_of_sfa(draft, 1);
    return;
  }
  const std::int64_t k = draft.shape().k;
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t start = draw_column(k, rng) / problem.block_size() * problem.block_size();
    problem.a.values.codes(i, n).fill(0, start, 0);
    problem.a.values.codes(i, n).fill(start + problem.block_size(), k, 0);
  });
}

void fill_scale_cycle(Draft& draft) {
  constexpr auto kScales = static_cast<std::int64_t>(kScaleCycleLength / 2);
  Problem& problem = draft.problem;
  const std::uint64_t seed = draft.recipe.seed;
  const auto turn = static_cast<std::int64_t>(seed % kScaleCycleLength);
  const auto lap = static_cast<std::int64_t>(seed / kScaleCycleLength % kTileColumns);
  CodeMatrix& cycled = turn < kScales ? problem.a.scales : problem.b.scales;
  const Code sign = draft.contract.signed_scales && seed / kSignedScaleCycle % 2 == 1 ? cycled.type->sign_bit() : 0;
  const CodeRow all = cycled.codes(0, 0);
  for (std::int64_t at = 0, end = cycled.places(); at < end; ++at)
    all.set(at, static_cast<int>((at * 5 + turn) % kScales) | sign);

  const CodeSet codes = non_zero_values(draft);
  codes.fill(problem.b.values, draft.rng);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t block = (i / tile_rows(Tiling::k128x4) * 7 + n + lap) % problem.blocks();
    const std::int64_t column = block * problem.block_size() + draft.rng.below(problem.block_size());
    problem.a.values.codes(i, n).set(std::min(column, draft.shape().k - 1), codes.draw(draft.rng));
  });
}

void fill_constant(Draft& draft) {
  constexpr int kLargestSumExponent = 13;  // Well inside fp16.
  Problem& problem = draft.problem;
  const ElementType& type = draft.value_type();
  Rng& rng = draft.rng;
  const bool ones = rng.one_in(4);
  const bool largest = rng.one_in(2);  // They fill a kernel's integers soonest.
  auto sum = static_cast<double>(draft.shape().k);
  for (Operand* operand : {&problem.a, &problem.b}) {
    Code code = type.one();
    if (!ones)
      code = largest ? rng.pick({type.largest(), type.negated(type.largest())}) : non_zero_values(draft).draw(rng);
    operand->values.fill(code);
    sum *= type.decode(code);
  }
  const int excess = std::max(0, std::ilogb(sum) - kLargestSumExponent);
  problem.a.scales.fill(draft.scale_type().power_of_two(-excess / 2));
  problem.b.scales.fill(draft.scale_type().power_of_two(excess / 2 - excess));
}

void fill_tame(Draft& draft) {
  const CodeMap values = CodeMap::of_neighbours(draft.value_type(), [](std::span<Code> codes) {
    codes.front() %= 4;
    std::ranges::fill(codes.subspan(1), 0);
  });
  const CodeMap scales(draft.scale_type(), [&type = draft.scale_type()](Code code) {
    return code % 3 == 0 ? 0 : type.power_of_two(static_cast<int>(code % 3) - 1);
  });
  for (const auto& [matrix, map] : {std::pair(&Operand::values, &values), {&Operand::scales, &scales}}) {
    for (Operand* operand : {&draft.problem.a, &draft.problem.b}) {
      draw_any_codes(operand->*matrix, draft.rng);
      map->apply(operand->*matrix);
    }
  }
}

void fill_zeros(Draft& draft) {
  fill_dense(draft);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    punch_zeros(draft.problem.a, i, n, 6, draft.rng);
    if (i == 0) punch_zeros(draft.problem.b, 0, n, 16, draft.rng);
  });
}

void fill_nan_scales(Draft& draft) {
  Rng& rng = draft.rng;
  const bool is_alone = draft.shape().outputs() == 1;
  if (is_alone) {
    fill_constant(draft);  // With no zero value, a diagnosis can blame only the NaN.
  } else if (!draft.contract.nan_scales || rng.one_in(2)) {
    fill_dense(draft);
  } else {
    fill_zeros(draft);
  }
  if (!draft.contract.nan_scales) return;
  const ElementType& type = draft.scale_type();
  const std::uint64_t turn = draft.recipe.seed % kNanTurns;
  const Code nan = draft.contract.signed_scales && turn >= 2 ? type.negated(type.nan()) : type.nan();
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t block = draw_column(draft.shape().k, rng) / draft.problem.block_size();
    if (is_alone ? turn % 2 == 0 : rng.one_in(4)) draft.problem.a.scales.codes(i, n).set(block, nan);
    if (is_alone ? turn % 2 == 1 : i == 0 && rng.one_in(5)) draft.problem.b.scales.codes(0, n).set(block, nan);
  });
}

}  // namespace fp4check::values
