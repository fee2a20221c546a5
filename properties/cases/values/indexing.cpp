// Patterns that show whether each element and scale is found and decoded.
#include <cmath>

#include "properties/cases/values/value_tools.hpp"

namespace fp4check::values {
namespace {

constexpr double kLargestProduct = 1600;  // Of two scales. Times 36 it still fits fp16.

// Leaves a bit for the scales and a margin for rows above the mean.
double unit_budget(const Canvas& canvas) { return std::ldexp(0.4, canvas.precision()); }

void zero_block(std::uint8_t* row, std::int64_t block, std::int64_t columns, std::uint8_t zeros) {
  std::fill(row + block * kBlockBytes, row + std::min(columns, (block + 1) * kBlockBytes), zeros);
}

void keep_some_of_b(Canvas& canvas, std::int64_t terms) {
  ByteMatrix& b = canvas.problem.b;
  std::ranges::fill(b.bytes, 0);
  for (std::int64_t n = 0; n < b.batches; ++n) {
    for (std::int64_t t = 0; t < terms; ++t) {
      set_value(b.row(0, n), draw_column(canvas.shape().k, canvas.rng), kNonZeroCodes.draw(canvas.rng));
    }
  }
}

void keep_some_of_sfa(Canvas& canvas, std::int64_t blocks) {
  ByteMatrix& sfa = canvas.problem.sfa;
  const ByteMatrix drawn = std::exchange(sfa, ByteMatrix(sfa.rows, sfa.columns, sfa.batches));
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    for (std::int64_t t = 0; t < blocks; ++t) {
      const std::int64_t s = draw_column(canvas.shape().k, canvas.rng) / kBlockSize;
      sfa.row(i, n)[s] = drawn.row(i, n)[s];
    }
  });
}

}  // namespace

void paint_dense(Canvas& canvas) {
  Rng& rng = canvas.rng;
  Codes codes{.zeros = rng.one_in(2), .signs = !rng.one_in(5)};
  const auto k = static_cast<double>(canvas.shape().k);
  const double budget = unit_budget(canvas);
  const auto term_units = [&codes] { return codes.mean_units() * codes.mean_units(); };
  if (rng.one_in(2) && k <= budget) {  // Smaller codes can keep the whole row.
    while (k * term_units() > budget) --codes.largest;
  }
  codes.fill(canvas.problem.a, rng);
  codes.fill(canvas.problem.b, rng);
  const double terms = std::min(k, budget / term_units());
  fill_balanced_scales(canvas, terms * term_units());
  if (terms == k) return;
  if (rng.one_in(2)) {
    keep_some_of_b(canvas, static_cast<std::int64_t>(terms * 0.8));
  } else {
    keep_some_of_sfa(canvas, std::max<std::int64_t>(1, static_cast<std::int64_t>(terms) / kBlockSize));
  }
}

void paint_comb(Canvas& canvas) {
  Rng& rng = canvas.rng;
  const Shape& shape = canvas.shape();
  const double budget = unit_budget(canvas);
  // With rows to spare, every fourth holds one term under any sfa, so that each swept shape meets each scale byte.
  const bool has_single_terms = shape.m >= 16;
  const std::int64_t teeth = has_single_terms ? shape.m - shape.m / 4 : shape.m;
  const auto wanted = static_cast<double>(std::min(shape.k, std::max<std::int64_t>(ceil_div(shape.k, teeth), 8)));
  Codes codes = kNonZeroCodes;
  const auto term_units = [&codes] { return codes.mean_units() * codes.mean_units(); };
  while (codes.largest > 1 && wanted * term_units() > budget) --codes.largest;
  const auto terms = static_cast<std::int64_t>(std::min(wanted, budget / term_units()));
  const std::int64_t period = ceil_div(shape.k, terms);
  codes.fill(canvas.problem.b, rng);
  fill_balanced_scales(canvas, static_cast<double>(terms + 2) * term_units());
  std::int64_t turn = rng.below(period);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    std::uint8_t* row = canvas.problem.a.row(i, n);
    if (has_single_terms && (i + n) % 4 == i / 4 % 4) {
      const std::int64_t column = draw_column(shape.k, rng);
      const E4m3 sfb{canvas.problem.sfb.row(0, n)[column / kBlockSize]};
      set_value(row, column, kNonZeroCodes.draw(rng));
      canvas.problem.sfa.row(i, n)[column / kBlockSize] =
          1 + rng.below(largest_partner(sfb, kLargestProduct, canvas.contract));
      return;
    }
    for (std::int64_t j = turn++ % period; j < shape.k; j += period) set_value(row, j, codes.draw(rng));
    set_value(row, draw_column(shape.k, rng), codes.draw(rng));
    set_value(row, shape.k - 1, codes.draw(rng));
  });
}

void paint_one_hot(Canvas& canvas) {
  kNonZeroCodes.fill(canvas.problem.b, canvas.rng);
  fill_free_scales(canvas, kLargestProduct);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    set_value(canvas.problem.a.row(i, n), draw_column(canvas.shape().k, canvas.rng), kNonZeroCodes.draw(canvas.rng));
  });
}

void paint_one_hot_vector(Canvas& canvas) {
  Codes{}.fill(canvas.problem.a, canvas.rng);
  fill_free_scales(canvas, kLargestProduct);
  keep_some_of_b(canvas, 1);
}

void paint_one_block(Canvas& canvas) {
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  Codes{}.fill(problem.a, rng);
  Codes{}.fill(problem.b, rng);
  if (!rng.one_in(3)) {  // Sixes of one sign: the largest dot product, or with a few halves one whose last bit is set.
    const auto signs = rng.pick<std::uint8_t>({0, kSignBits});
    const bool with_halves = rng.one_in(2);
    const auto byte_at = [with_halves](std::int64_t column) { return with_halves && column % 7 == 3 ? 0x17 : 0x77; };
    for (ByteMatrix* matrix : {&problem.a, &problem.b}) {
      for (std::size_t at = 0; at < matrix->bytes.size(); ++at) {
        matrix->bytes[at] =
            byte_at(static_cast<std::int64_t>(at) % matrix->columns) | (matrix == &problem.a ? signs : 0);
      }
    }
  }
  fill_free_scales(canvas, 64);
  if (canvas.is_fp16()) {
    for (ByteMatrix* scales : {&problem.sfa, &problem.sfb}) {
      for (std::uint8_t& byte : scales->bytes) byte = byte < 8 ? 1 : byte & 0x78;
    }
  }
  if (rng.one_in(2)) {
    keep_some_of_sfa(canvas, 1);
    return;
  }
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    std::uint8_t* row = problem.a.row(i, n);
    const std::int64_t start = draw_column(canvas.shape().k, rng) / kBlockSize * kBlockBytes;
    std::fill(row, row + start, 0);
    std::fill(row + std::min(start + kBlockBytes, problem.a.columns), row + problem.a.columns, 0);
  });
}

void paint_scale_cycle(Canvas& canvas) {
  constexpr auto kBytes = static_cast<std::int64_t>(kScaleCycleLength / 2);
  Problem& problem = canvas.problem;
  const auto turn = static_cast<std::int64_t>(canvas.recipe.seed % kScaleCycleLength);
  const auto lap = static_cast<std::int64_t>(canvas.recipe.seed / kScaleCycleLength % kTileColumns);
  ByteMatrix& cycled = turn < kBytes ? problem.sfa : problem.sfb;
  const bool is_signed = canvas.contract.signed_scales && canvas.recipe.seed / kSignedScaleCycle % 2 == 1;
  for (std::size_t at = 0; at < cycled.bytes.size(); ++at)
    cycled.bytes[at] = (at * 5 + turn) % kBytes | (is_signed ? kScaleSign : 0);
  kNonZeroCodes.fill(problem.b, canvas.rng);
  const Shape& shape = canvas.shape();
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t block = (i / tile_rows(Tiling::k128x4) * 7 + n + lap) % shape.blocks();
    const std::int64_t column = std::min(block * kBlockSize + canvas.rng.below(kBlockSize), shape.k - 1);
    set_value(problem.a.row(i, n), column, kNonZeroCodes.draw(canvas.rng));
  });
}

void paint_constant(Canvas& canvas) {
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  const bool ones = rng.one_in(4);
  const bool sixes = rng.one_in(2);  // They fill a kernel's integers soonest.
  const auto draw = [&] { return sixes ? rng.pick({kValueMax, negated(kValueMax)}) : kNonZeroCodes.draw(rng); };
  const E2m1 a = ones ? kValueOne : draw();
  const E2m1 b = ones ? kValueOne : draw();
  std::ranges::fill(problem.a.bytes, a.bits * 0x11);
  std::ranges::fill(problem.b.bytes, b.bits * 0x11);
  const int excess = std::max(0, std::ilogb(static_cast<double>(canvas.shape().k) * decode(a) * decode(b)) - 13);
  std::ranges::fill(problem.sfa.bytes, scale_byte(-excess / 2));
  std::ranges::fill(problem.sfb.bytes, scale_byte(excess / 2 - excess));
}

void paint_tame(Canvas& canvas) {
  static constexpr std::array<std::uint8_t, 3> kScales{0, scale_byte(0), scale_byte(1)};
  Problem& problem = canvas.problem;
  for (ByteMatrix* values : {&problem.a, &problem.b}) {
    canvas.rng.fill(values->bytes);
    for (std::uint8_t& byte : values->bytes) byte &= 3;
  }
  for (ByteMatrix* scales : {&problem.sfa, &problem.sfb}) {
    canvas.rng.fill(scales->bytes);
    for (std::uint8_t& byte : scales->bytes) byte = kScales[byte % 3];
  }
}

void paint_zeros(Canvas& canvas) {
  paint_dense(canvas);
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  const auto punch = [&](ByteMatrix& values, ByteMatrix& scales, std::int64_t i, std::int64_t n, int whole_rows_in) {
    const auto zeros = rng.pick<std::uint8_t>({0, 0, kSignBits, 0x80});
    if (rng.one_in(whole_rows_in)) std::fill_n(values.row(i, n), values.columns, zeros);
    if (rng.one_in(whole_rows_in)) std::fill_n(scales.row(i, n), scales.columns, 0);
    if (rng.one_in(4)) std::fill_n(values.row(i, n), rng.below(values.columns), zeros);
    for (std::int64_t s = rng.below(5); s < scales.columns; s += 1 + rng.below(8)) {
      if (rng.one_in(2)) {
        scales.row(i, n)[s] = 0;
      } else {
        zero_block(values.row(i, n), s, values.columns, zeros);
      }
    }
  };
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    punch(problem.a, problem.sfa, i, n, 6);
    if (i == 0) punch(problem.b, problem.sfb, 0, n, 16);
  });
}

void paint_nan_scales(Canvas& canvas) {
  Rng& rng = canvas.rng;
  const bool is_alone = canvas.shape().outputs() == 1;
  if (is_alone) {
    paint_constant(canvas);  // No zero shares the blame.
  } else if (!canvas.contract.nan_scales || rng.one_in(2)) {
    paint_dense(canvas);
  } else {
    paint_zeros(canvas);
  }
  if (!canvas.contract.nan_scales) return;
  const std::uint64_t turn = canvas.recipe.seed % kNanTurns;
  const std::uint8_t nan = kScaleNan.bits | (canvas.contract.signed_scales && turn >= 2 ? kScaleSign : 0);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t block = draw_column(canvas.shape().k, rng) / kBlockSize;
    if (is_alone ? turn % 2 == 0 : rng.one_in(4)) canvas.problem.sfa.row(i, n)[block] = nan;
    if (is_alone ? turn % 2 == 1 : i == 0 && rng.one_in(5)) canvas.problem.sfb.row(0, n)[block] = nan;
  });
}

}  // namespace fp4check::values
