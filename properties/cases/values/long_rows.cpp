// Patterns whose rows are dense at any K, and are judged by rules that need their seals.
#include <algorithm>

#include "properties/cases/resize.hpp"
#include "properties/cases/values/value_tools.hpp"
#include "reference/seal.hpp"

namespace fp4check {
namespace values {
namespace {

// A block of the value 2^(exponent - 1), for an exponent from 0 to 3.
void fill_block(std::uint8_t* row, std::int64_t block, std::int64_t columns, int exponent) {
  constexpr std::array<std::uint8_t, 4> kPairs{0x11, 0x22, 0x44, 0x66};
  std::fill(row + block * kBlockBytes, row + std::min(columns, (block + 1) * kBlockBytes), kPairs[exponent]);
}

}  // namespace

// Every term is 2^-5 or its negative, though values and scales differ from block to block.
void paint_random_signs(Canvas& canvas) {
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  const std::int64_t blocks = canvas.shape().blocks();
  std::vector<int> b_exponents(blocks);
  // Rows too long for the rule take turns at the blocks.
  const std::int64_t period = ceil_div(blocks, kMostRandomTerms / kBlockSize);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    for (std::int64_t s = 0; i == 0 && s < blocks; ++s) {
      const int value = rng.between(0, 3);
      b_exponents[s] = rng.between(0, 1);
      fill_block(problem.b.row(0, n), s, problem.b.columns, value);
      problem.sfb.row(0, n)[s] = scale_byte(-value - b_exponents[s]);
    }
    for (std::int64_t s = (i + n) % period; s < blocks; s += period) {
      const int value = rng.between(0, 3);
      fill_block(problem.a.row(i, n), s, problem.a.columns, value);
      problem.sfa.row(i, n)[s] = scale_byte(b_exponents[s] - value - 3);
    }
  });
  for (std::uint8_t& byte : problem.b.bytes) byte |= rng.next() & kSignBits;
}

void paint_ordinary(Canvas& canvas) {
  // The quantiser is slow, so later rows repeat the first ones. Sealing gives each its own signs.
  constexpr std::int64_t kMostQuantised = 1 << 20;
  const Shape shape = canvas.shape();
  const Shape first{std::clamp<std::int64_t>(kMostQuantised / shape.k, 1, shape.m), shape.k, 1};
  canvas.problem = Problem(first);
  canvas.problem.output = canvas.recipe.output;
  paint_gaussian(canvas);
  Selection selection = select_all(shape);
  for (std::int64_t& row : selection.rows) row %= first.m;
  std::ranges::fill(selection.batches, 0);
  canvas.problem = select(canvas.problem, selection);
}

}  // namespace values

void seal_values(Problem& problem, Pattern pattern) {
  // The error of fewer outputs is too much a matter of chance for max_error to be held against it.
  constexpr std::int64_t kLeastRowsForMaxError = 64;
  if (contains(kPatterns, pattern)) return;
  const Shape& shape = problem.shape;
  for (std::int64_t n = 0; n < shape.l; ++n) {
    const Sealer sealer(problem, n);
    if (pattern == Pattern::kOrdinary) {
      sealer.seal(Seal::kSigns, {0, shape.m}, problem.a);
      if (shape.m >= kLeastRowsForMaxError) sealer.seal(Seal::kZeroSigns, {0, shape.m}, problem.a);
      continue;
    }
    for (std::int64_t i = 0; i < shape.m; ++i)
      sealer.seal(pattern == Pattern::kContest ? Seal::kContestValues : Seal::kSigns, {i, 1}, problem.a);
  }
}

}  // namespace fp4check
