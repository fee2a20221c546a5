// Patterns that show how terms are added, scaled and rounded.
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "properties/cases/values/value_tools.hpp"
#include "reference/quantiser.hpp"

namespace fp4check::values {
namespace {

constexpr E2m1 kValueHalf{0x1};
constexpr std::uint8_t kSixes = kValueMax.bits * 0x11;

int bits_in(std::int64_t value) { return 64 - std::countl_zero(static_cast<std::uint64_t>(value)); }

void rescue_large_sums(Canvas& canvas) {
  if (!canvas.may_choose_alpha()) return;
  const double factor = canvas.recipe.alpha == AlphaKind::kAny ? 1 + canvas.rng.fraction() : 1;
  canvas.set_alpha(std::ldexp(factor, -10 - bits_in(canvas.shape().k)));
}

// Makes blocks `half` to 2 * half - 1 cancel the first `half`.
void mirror_blocks(Canvas& canvas, std::int64_t half) {
  Problem& problem = canvas.problem;
  const std::int64_t bytes = half * kBlockBytes;
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    std::uint8_t* a = problem.a.row(i, n);
    std::transform(a, a + bytes, a + bytes, [](std::uint8_t byte) { return byte ^ kSignBits; });
    std::copy_n(problem.sfa.row(i, n), half, problem.sfa.row(i, n) + half);
    if (i > 0) return;
    std::copy_n(problem.b.row(0, n), bytes, problem.b.row(0, n) + bytes);
    std::copy_n(problem.sfb.row(0, n), half, problem.sfb.row(0, n) + half);
  });
}

// Writes any whole number of 2^-20 as a row's sum: each block holds one hexadecimal digit in its sfa.
class Speller {
 public:
  static constexpr int kMostDigits = 10;

  Speller(Canvas& canvas, int digits, int first_digit) : canvas_(canvas), blocks_(canvas.shape().blocks()) {
    std::iota(blocks_.begin(), blocks_.end(), 0);
    canvas.rng.shuffle(blocks_);
    for (int d = 0; d < digits; ++d) {
      // Of the digit's weight, sfb takes up to 17 bits, sfa up to 13 and the two values up to 6.
      const int weight = 4 * (first_digit + d);
      const int in_sfb = std::min(weight, 17);
      const int in_sfa = std::min(weight - in_sfb, 13);
      const std::int64_t column =
          std::min(blocks_[d] * kBlockSize + canvas.rng.below(kBlockSize), canvas.shape().k - 1);
      const auto value_code = static_cast<std::uint8_t>(std::max(1, weight - in_sfb - in_sfa));  // 0.5, 1 or 4.
      places_.push_back({column, in_sfa, E2m1{value_code}});
      for (std::int64_t n = 0; n < canvas.shape().l; ++n) {
        set_value(canvas.problem.b.row(0, n), column, places_.back().value);
        canvas.problem.sfb.row(0, n)[blocks_[d]] = scale_byte(in_sfb + kLeastExponent);
      }
    }
  }

  void spell(std::int64_t i, std::int64_t n, std::uint64_t number, bool negative) const {
    for (const Place& place : places_) {
      set_value(canvas_.problem.a.row(i, n), place.column, negative ? negated(place.value) : place.value);
      canvas_.problem.sfa.row(i, n)[place.column / kBlockSize] =
          to_e4m3(std::ldexp(static_cast<float>(number & 15), place.sfa_bits + kLeastExponent)).bits;
      number >>= 4;
    }
  }

 private:
  struct Place {
    std::int64_t column;
    int sfa_bits;
    E2m1 value;
  };

  Canvas& canvas_;
  std::vector<std::int64_t> blocks_;
  std::vector<Place> places_;
};

// A number of `bits` bits that lies halfway between two of `precision` bits.
std::uint64_t draw_tie(int bits, int precision, Rng& rng) {
  const int kept = std::min(bits, precision + 1);
  const std::uint64_t top = std::uint64_t{1} << (kept - 1);
  const std::uint64_t rest = rng.one_in(8) ? top - 1 : rng.next() & (top - 1);  // All ones: the edge of overflow.
  return (top | rest | 1) << (bits - kept);
}

// Searches for a sum and an alpha whose product misses a tie by less than fp64 can tell.
std::uint64_t choose_near_tie_with_alpha(Canvas& canvas, int bits, int first_digit) {
  constexpr int kAlphaBits = 24;
  constexpr int kTries = 1 << 15;
  std::uint64_t best_sum = 0;
  std::uint64_t best_miss = ~std::uint64_t{0};
  for (int t = 0; t < kTries; ++t) {
    const std::uint64_t alpha = canvas.rng.next() >> (64 - kAlphaBits) | 1U << (kAlphaBits - 1) | 1U;
    const std::uint64_t tie = draw_tie(bits + kAlphaBits - 1, format_of(canvas.recipe.output).precision, canvas.rng);
    const std::uint64_t sum = (tie + alpha / 2) / alpha;
    const std::uint64_t miss = std::max(sum * alpha, tie) - std::min(sum * alpha, tie);
    if (miss == 0 || miss >= best_miss || sum >> bits != 0) continue;
    best_miss = miss;
    best_sum = sum;
    canvas.set_alpha(std::ldexp(static_cast<double>(alpha), kTermFractionBits - kAlphaBits - bits - 4 * first_digit));
  }
  return best_sum;
}

Quantised quantise_gaussian(std::int64_t rows, const Shape& shape, Rng& rng) {
  std::vector<float> elements(rows * shape.k * shape.l);
  for (float& element : elements) {  // Eight uniform bytes: close to normal, and the same on every machine.
    const std::uint64_t bits = rng.next();
    const std::uint64_t pairs = (bits & 0x00FF00FF00FF00FFU) + (bits >> 8 & 0x00FF00FF00FF00FFU);
    element = (static_cast<float>(pairs * 0x0001000100010001U >> 48) - 1020) / 209;
  }
  return quantise(elements, rows, shape.k, shape.l);
}

void lower_scales(ByteMatrix& scales, int exponents) {
  for (std::uint8_t& byte : scales.bytes) byte = static_cast<std::uint8_t>(std::max(1, byte - 8 * exponents));
}

}  // namespace

void paint_cancel(Canvas& canvas) {
  paint_dense(canvas);
  const Shape& shape = canvas.shape();
  const std::int64_t half = shape.k / kBlockSize / 2;
  if (half == 0) return;
  mirror_blocks(canvas, half);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    std::uint8_t* row = canvas.problem.a.row(i, n);
    std::fill(row + 2 * half * kBlockBytes, row + shape.row_bytes(), 0);
    if (!canvas.rng.one_in(4)) set_value(row, draw_column(shape.k, canvas.rng), Codes{}.draw(canvas.rng));
  });
}

void paint_absorb(Canvas& canvas) {
  const Shape& shape = canvas.shape();
  const std::int64_t half = shape.k / kBlockSize / 2;
  const int headroom = canvas.precision() - bits_in(shape.k * 144);
  if (half == 0 || headroom < 0) {
    paint_cancel(canvas);
    return;
  }
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  // One pair of blocks gets the small scales, and the rest as much more as the accumulator allows.
  const int gap = half == 1 || rng.one_in(4) ? 0 : std::min(headroom, 34);
  const int small =
      gap == 34 ? 2 * kLeastExponent : rng.between(-14, std::max(-14, std::min(0, 2 * kMostExponent - gap)));
  const int large = std::min(small + gap, 2 * kMostExponent);
  const std::int64_t small_block = rng.below(half);
  const std::int64_t fine_column = rng.below(kBlockSize);  // Holds halves among the sixes of each block.
  const auto paint_row = [&](std::uint8_t* values, std::uint8_t* scales, bool vector) {
    std::fill_n(values, 2 * half * kBlockBytes, kSixes);
    const auto share = [vector](int exponent) { return scale_byte(vector ? exponent / 2 : exponent - exponent / 2); };
    for (std::int64_t s = 0; s < half; ++s) {
      scales[s] = share(s == small_block ? small : large);
      set_value(values, s * kBlockSize + fine_column, kValueHalf);
    }
  };
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    paint_row(problem.a.row(i, n), problem.sfa.row(i, n), false);
    if (i == 0) paint_row(problem.b.row(0, n), problem.sfb.row(0, n), true);
  });
  mirror_blocks(canvas, half);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t block = small_block + (rng.one_in(2) ? half : 0);
    set_value(problem.a.row(i, n), block * kBlockSize + fine_column, Codes{.largest = 3}.draw(rng));
  });
}

void paint_ties(Canvas& canvas) {
  Rng& rng = canvas.rng;
  const bool exact = canvas.contract.accumulate == Accumulator::kExact;
  const bool with_alpha = exact && canvas.may_choose_alpha() && canvas.recipe.alpha == AlphaKind::kAny;
  // Nine digits reach 2^16, just past fp16.
  const int ceiling =
      !with_alpha && (canvas.recipe.output == OutputType::kF16 || canvas.is_fp16()) ? 9 : Speller::kMostDigits;
  const int digits = static_cast<int>(std::min<std::int64_t>(canvas.shape().blocks(), ceiling));
  const int first_digit = rng.one_in(2) ? ceiling - digits : rng.between(0, ceiling - digits);
  const Speller speller(canvas, digits, first_digit);
  const int precision = format_of(canvas.recipe.output).precision;
  const std::uint64_t searched = with_alpha ? choose_near_tie_with_alpha(canvas, 4 * digits, first_digit) : 0;
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    const int bits = std::max(1, 4 * digits - (rng.one_in(2) ? 0 : rng.between(0, 12)));
    std::uint64_t number = draw_tie(bits, std::min(precision, canvas.precision() - 1), rng);
    const int least_bit = std::max(0, bits - canvas.precision());
    const int most_bit = std::countr_zero(number) - 1;
    if (least_bit <= most_bit) {
      const std::uint64_t nudge = std::uint64_t{1} << (rng.one_in(2) ? least_bit : rng.between(least_bit, most_bit));
      number = rng.pick({number, number + nudge, number - nudge});
    }
    speller.spell(i, n, with_alpha && i % 2 == 0 ? searched : number, rng.one_in(2));
  });
}

void paint_large_scales(Canvas& canvas) {
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  const int largest = canvas.contract.largest_scale().bits;
  const int spread = rng.pick({0, 6, 15});
  for (ByteMatrix* scales : {&problem.sfa, &problem.sfb}) {
    rng.fill(scales->bytes);
    for (std::uint8_t& byte : scales->bytes) byte = static_cast<std::uint8_t>(largest - (byte * (spread + 1) >> 8));
  }
  rescue_large_sums(canvas);
  if (canvas.alpha_is_set) {
    const Codes codes{.signs = rng.one_in(2)};
    codes.fill(problem.a, rng);
    codes.fill(problem.b, rng);
    return;
  }
  // 448 * 448 / 4 still fits fp16.
  const Codes halves{.largest = 1, .zeros = false};
  halves.fill(problem.b, rng);
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (!rng.one_in(4)) set_value(problem.a.row(i, n), draw_column(canvas.shape().k, rng), halves.draw(rng));
  });
}

void paint_largest_sum(Canvas& canvas) {
  constexpr int kMantissaBits = 7;
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  std::ranges::fill(problem.a.bytes, rng.one_in(2) ? kSixes : kSixes | kSignBits);
  std::ranges::fill(problem.b.bytes, kSixes);
  rescue_large_sums(canvas);
  // The largest scale need not have the largest significand, so odd seeds take the one that has.
  int scale = canvas.contract.largest_scale().bits;
  if (canvas.recipe.seed % 2 == 1) scale -= (scale + 1) & kMantissaBits;
  const bool any_sum_fits = canvas.alpha_is_set || (!canvas.is_fp16() && canvas.recipe.output != OutputType::kF16);
  // Else a term is under 2^7 times the scales' powers of two, and the sum has to stay under 2^15.
  if (!any_sum_fits)
    scale = scale_byte(std::max(kLeastNormalExponent, (7 - bits_in(canvas.shape().k)) / 2), scale & kMantissaBits);
  for (ByteMatrix* scales : {&problem.sfa, &problem.sfb}) std::ranges::fill(scales->bytes, scale);
  // One small scale makes the sum many more units of the least, as a shared exponent counts it.
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (i + n > 0) change_one_factor(problem, Role::kSfa, i, n, rng.between(1, 16), rng);
  });
}

void paint_gaussian(Canvas& canvas) {
  constexpr std::int64_t kMostElements = 1 << 22;  // The quantiser would dwarf the check on more.
  const Shape& shape = canvas.shape();
  if (shape.elements() > kMostElements) {
    paint_random(canvas);
    return;
  }
  Quantised a = quantise_gaussian(shape.m, shape, canvas.rng);
  Quantised b = quantise_gaussian(1, shape, canvas.rng);
  if (canvas.may_choose_alpha()) {
    canvas.set_alpha(a.global_scale * b.global_scale);
  } else {  // A typical term is 2^18.
    const int excess = 5 + bits_in(shape.k);
    lower_scales(a.scales, excess / 2);
    lower_scales(b.scales, excess - excess / 2);
  }
  canvas.problem.a = std::move(a.values);
  canvas.problem.sfa = std::move(a.scales);
  canvas.problem.b = std::move(b.values);
  canvas.problem.sfb = std::move(b.scales);
}

void paint_random(Canvas& canvas) {
  Codes{}.fill(canvas.problem.a, canvas.rng);
  Codes{}.fill(canvas.problem.b, canvas.rng);
  const bool narrow = canvas.is_fp16() || canvas.recipe.output == OutputType::kF16;
  fill_free_scales(canvas, narrow ? std::max(4096.0 / static_cast<double>(canvas.shape().k), 1.0) : 1e6);
}

}  // namespace fp4check::values
