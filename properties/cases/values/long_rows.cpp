// Patterns whose rows are dense at any K, and are judged by rules that need their seals.
#include <algorithm>

#include "properties/cases/resize.hpp"
#include "properties/cases/values/draft.hpp"
#include "reference/bounds/seal.hpp"

namespace fp4check {
namespace values {
namespace {

// A block of the value 2^(exponent - 1), for an exponent from 0 to 3.
void fill_block(Operand& operand, std::int64_t i, std::int64_t n, std::int64_t block, int exponent,
                int scale_exponent) {
  const Format& format = *operand.format;
  const std::int64_t last = std::min(operand.values.length, (block + 1) * format.block_size);
  operand.values.codes(i, n).fill(block * format.block_size, last, format.value.power_of_two(exponent - 1));
  operand.scales.codes(i, n).set(block, format.scale.power_of_two(scale_exponent));
}

}  // namespace

// Every term is 2^-5 or its negative, though values and scales differ from block to block.
void fill_random_signs(Draft& draft) {
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  const std::int64_t blocks = problem.blocks();
  std::vector<int> b_exponents(blocks);
  const std::int64_t most_terms = most_random_terms(std::min(draft.precision(), format_of(OutputType::kF16).precision));
  // Rows too long for the rule take turns at the blocks.
  const std::int64_t period = ceil_div(blocks, most_terms / problem.block_size());
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    for (std::int64_t s = 0; i == 0 && s < blocks; ++s) {
      const int value = rng.between(0, 3);
      b_exponents[s] = rng.between(0, 1);
      fill_block(problem.b, 0, n, s, value, -value - b_exponents[s]);
    }
    for (std::int64_t s = (i + n) % period; s < blocks; s += period) {
      const int value = rng.between(0, 3);
      fill_block(problem.a, i, n, s, value, b_exponents[s] - value - 3);
    }
  });
  draw_signs(problem.b.values, rng);
}

void fill_ordinary(Draft& draft) {
  // The quantiser is slow, so later rows repeat the first ones. Sealing gives each its own signs.
  constexpr std::int64_t kMostQuantised = 1 << 20;
  const Shape shape = draft.shape();
  const Shape first{std::clamp<std::int64_t>(kMostQuantised / shape.k, 1, shape.m), shape.k, 1, shape.n};
  draft.problem = Problem(first, draft.problem.formats());
  draft.problem.output = draft.recipe.output;
  fill_gaussian(draft);
  Selection selection = select_all(shape);
  for (std::int64_t& row : selection.rows) row %= first.m;
  std::ranges::fill(selection.batches, 0);
  draft.problem = select(draft.problem, selection);
}

}  // namespace values

void seal_values(Problem& problem, Pattern pattern) {
  // The error of fewer outputs is too much a matter of chance for max_error to be held against it.
  constexpr std::int64_t kLeastRowsForMaxError = 64;
  if (!row_of(pattern).is_sealed) return;
  const Shape& shape = problem.shape;
  for (std::int64_t n = 0; n < shape.l; ++n) {
    const Sealer sealer(problem, n);
    if (pattern == Pattern::kOrdinary) {
      sealer.seal(Seal::kSigns, {0, shape.m}, problem.a.values);
      if (shape.m >= kLeastRowsForMaxError) sealer.seal(Seal::kZeroSigns, {0, shape.m}, problem.a.values);
      continue;
    }
    for (std::int64_t i = 0; i < shape.m; ++i)
      sealer.seal(pattern == Pattern::kContest ? Seal::kContestValues : Seal::kSigns, {i, 1}, problem.a.values);
  }
}

}  // namespace fp4check
