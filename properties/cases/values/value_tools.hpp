// What the value patterns share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "properties/cases/rng.hpp"
#include "properties/cases/values/values.hpp"

namespace fp4check::values {

inline constexpr std::uint8_t kScaleSign = 0x80;
inline constexpr std::uint8_t kSignBits = 0x88;  // Of both values in a byte.
inline constexpr int kLeastExponent = -9, kLeastNormalExponent = -6, kMostExponent = 8;

// (1 + mantissa / 8) * 2^exponent, with the exponent clamped. Below the normal range the mantissa is dropped.
constexpr std::uint8_t scale_byte(int exponent, int mantissa = 0) {
  exponent = std::clamp(exponent, kLeastExponent, kMostExponent);
  if (exponent < kLeastNormalExponent) return static_cast<std::uint8_t>(1 << (exponent - kLeastExponent));
  return static_cast<std::uint8_t>(std::min<int>((exponent + 7) << 3 | mantissa, kScaleMax.bits));
}

constexpr E2m1 negated(E2m1 value) { return {static_cast<std::uint8_t>(value.bits ^ 8U)}; }

// A problem in the making.
struct Canvas {
  Problem problem;
  const Contract& contract;
  const ValueRecipe& recipe;
  Rng rng;
  bool alpha_is_set = false;

  const Shape& shape() const { return problem.shape; }
  bool is_fp16() const { return contract.accumulate == Accumulator::kFp16; }
  bool may_choose_alpha() const { return contract.alpha && !is_fp16() && recipe.alpha != AlphaKind::kOne; }
  void set_alpha(double alpha) {
    problem.alpha = static_cast<float>(alpha);
    alpha_is_set = true;
  }
  // The bits that a row's sum may take and still be exact.
  int precision() const {
    if (contract.accumulate == Accumulator::kExact) return 62;
    return format_of(is_fp16() ? OutputType::kF16 : OutputType::kF32).precision;
  }

  template <typename Visit>
  void for_each_row(Visit visit) {
    for (std::int64_t n = 0; n < shape().l; ++n) {
      for (std::int64_t i = 0; i < shape().m; ++i) visit(i, n);
    }
  }
};

// A set of E2M1 codes.
struct Codes {
  int largest = kValueMax.bits;  // Magnitude code.
  bool zeros = true, signs = true;

  E2m1 draw(Rng& rng) const;
  void fill(ByteMatrix& matrix, Rng& rng) const;
  double mean_units() const;
};

inline constexpr Codes kNonZeroCodes{.zeros = false};

// Draws scales that differ widely from block to block while their products differ little, so that a scale from the
// wrong place is loud and yet a row of `row_units` (the sum of its |2a * 2b|) stays exact and inside fp16's range.
void fill_balanced_scales(Canvas& canvas, double row_units);

// The largest scale byte whose product with `scale` is about `largest_product` or less.
std::uint8_t largest_partner(E4m3 scale, double largest_product, const Contract& contract);

// Draws any scale bytes whose products stay under `largest_product`.
void fill_free_scales(Canvas& canvas, double largest_product);

// A column, more often one beside the ends or a tile's edge.
std::int64_t draw_column(std::int64_t k, Rng& rng);

void paint_dense(Canvas& canvas);
void paint_comb(Canvas& canvas);
void paint_one_hot(Canvas& canvas);
void paint_one_hot_vector(Canvas& canvas);
void paint_one_block(Canvas& canvas);
void paint_scale_cycle(Canvas& canvas);
void paint_constant(Canvas& canvas);
void paint_tame(Canvas& canvas);
void paint_zeros(Canvas& canvas);
void paint_nan_scales(Canvas& canvas);

void paint_cancel(Canvas& canvas);
void paint_absorb(Canvas& canvas);
void paint_ties(Canvas& canvas);
void paint_large_scales(Canvas& canvas);
void paint_largest_sum(Canvas& canvas);
void paint_gaussian(Canvas& canvas);
void paint_random(Canvas& canvas);

void paint_echoes(Canvas& canvas);

void paint_random_signs(Canvas& canvas);
void paint_ordinary(Canvas& canvas);

}  // namespace fp4check::values
