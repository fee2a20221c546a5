#include "properties/cases/values/values.hpp"

#include <cmath>

#include "properties/cases/values/value_tools.hpp"

namespace fp4check {
namespace values {
namespace {

std::uint8_t code_from(const Codes& codes, unsigned bits) {
  const int first = codes.zeros ? 0 : 1;
  const int magnitude = first + static_cast<int>(bits & 7U) % (codes.largest + 1 - first);
  return static_cast<std::uint8_t>(magnitude | (codes.signs ? bits & 8U : 0U));
}

int largest_exponent(const Contract& contract) { return std::ilogb(decode(contract.largest_scale())); }

float draw_alpha(Canvas& canvas) {
  Rng& rng = canvas.rng;
  const double sign = rng.one_in(4) ? -1 : 1;
  const double significand = 1 + rng.fraction();
  const auto scaled = [sign](double value, int exponent) {
    return static_cast<float>(sign * std::ldexp(value, exponent));
  };
  if (!canvas.contract.alpha || canvas.recipe.alpha == AlphaKind::kOne) return 1;
  if (canvas.is_fp16()) {  // Smaller or finer ones could underflow a kernel that folds them into a scale.
    if (canvas.recipe.alpha == AlphaKind::kPowerOfTwo) return scaled(1, rng.between(-4, 1));
    return rng.one_in(2) ? scaled(rng.between(1, 24), -4) : scaled(significand, -1);
  }
  if (canvas.recipe.alpha == AlphaKind::kPowerOfTwo) return scaled(1, rng.between(-10, 2));
  if (canvas.recipe.alpha == AlphaKind::kAny && rng.one_in(5)) {  // Nearly 1, which a shortcut may take for 1.
    return static_cast<float>(1 + sign * std::ldexp(1.0, rng.between(-22, -6)));
  }
  if (canvas.recipe.alpha == AlphaKind::kAny) return scaled(significand, rng.between(-10, 1));
  if (rng.one_in(8)) return 0;
  const double factor = rng.one_in(2) ? 1 : significand;
  if (canvas.recipe.output == OutputType::kF16) {  // Subnormal outputs, and infinite ones.
    return scaled(factor, rng.one_in(4) ? rng.between(3, 8) : rng.between(-32, -16));
  }
  const bool whole_range = canvas.contract.accumulate == Accumulator::kExact && rng.one_in(2);
  return scaled(factor, whole_range ? rng.pick({-149, -140, -132, -126, 112, 120}) : rng.between(-50, 40));
}

void keep_scales_inside(ByteMatrix& scales, std::uint8_t largest) {
  constexpr int kOneExponentStep = 8;
  if (largest == kScaleMax.bits) return;
  for (std::uint8_t& byte : scales.bytes) {
    while ((byte & ~kScaleSign) > largest && !is_nan(E4m3{byte})) byte -= kOneExponentStep;
  }
}

void sign_some_scales(ByteMatrix& scales, Rng& rng) {
  for (std::uint8_t& byte : scales.bytes) byte |= rng.next() & kScaleSign;
}

}  // namespace

E2m1 Codes::draw(Rng& rng) const {
  const int magnitude = rng.between(zeros ? 0 : 1, largest);
  return {static_cast<std::uint8_t>(magnitude | (signs && rng.one_in(2) ? 8 : 0))};
}

void Codes::fill(ByteMatrix& matrix, Rng& rng) const {
  rng.fill(matrix.bytes);
  if (largest == kValueMax.bits && zeros && signs) return;
  std::array<std::uint8_t, 16> codes{};
  for (unsigned bits = 0; bits < codes.size(); ++bits) codes[bits] = code_from(*this, bits);
  for (std::uint8_t& byte : matrix.bytes) byte = codes[byte & 15] | codes[byte >> 4] << 4;
}

double Codes::mean_units() const {
  double total = 0;
  for (int code = 1; code <= largest; ++code) total += units(E2m1{static_cast<std::uint8_t>(code)});
  return total / (largest + (zeros ? 1 : 0));
}

void fill_balanced_scales(Canvas& canvas, double row_units) {
  constexpr double kMantissaBits = 3.6;  // A factor of 8 to 15.
  Rng& rng = canvas.rng;
  const double used = std::log2(std::max(row_units, 1.0) * 1.25);
  double spare = canvas.precision() - used;
  const bool a_first = rng.one_in(2);
  const int mantissas = std::clamp(static_cast<int>((spare - 0.6) / kMantissaBits), 0, 2);
  const unsigned a_mantissa = mantissas > (a_first ? 0 : 1) ? 7 : 0;
  const unsigned b_mantissa = mantissas > (a_first ? 1 : 0) ? 7 : 0;
  spare -= mantissas * kMantissaBits;
  const int jitter = spare > 2 ? 3 : (spare > 0.5 ? 1 : 0);  // A mask: the exponents by which products differ.

  const int top = largest_exponent(canvas.contract);
  const int fitting = 15 - static_cast<int>(std::ceil(used)) - jitter;
  const int product = std::max(-10, std::min({fitting, 4, 2 * top - jitter}) - (rng.one_in(3) ? rng.between(0, 8) : 0));
  const int least = std::max(kLeastNormalExponent, product + jitter - top);
  const int most = std::max(least, std::min(top, product - 2 - kLeastNormalExponent));

  Problem& problem = canvas.problem;
  std::vector<std::int8_t> exponents(problem.sfb.bytes.size());
  for (std::size_t s = 0; s < exponents.size(); ++s) {
    exponents[s] = static_cast<std::int8_t>(rng.between(least, most));
    problem.sfb.bytes[s] = scale_byte(exponents[s], static_cast<int>(rng.next() & b_mantissa));
  }
  rng.fill(problem.sfa.bytes);
  const std::int64_t blocks = problem.sfa.columns;
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    const int row_product = product - rng.between(0, 2);
    std::uint8_t* row = problem.sfa.row(i, n);
    for (std::int64_t s = 0; s < blocks; ++s) {
      row[s] = scale_byte(row_product - exponents[n * blocks + s] + (row[s] >> 3 & jitter),
                          static_cast<int>(row[s] & a_mantissa));
    }
  });
}

std::uint8_t largest_partner(E4m3 scale, double largest_product, const Contract& contract) {
  const E4m3 rounded = to_e4m3(static_cast<float>(largest_product * 512 / std::max(1, units(scale))));
  return std::min(contract.largest_scale().bits, rounded.bits);
}

void fill_free_scales(Canvas& canvas, double largest_product) {
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  const int largest = canvas.contract.largest_scale().bits;
  // The step is prime to every likely count, so a long row holds every byte.
  std::int64_t turn = rng.below(largest);
  std::vector<std::uint8_t> partners(problem.sfb.bytes.size());
  for (std::size_t s = 0; s < partners.size(); ++s, turn += 53) {
    const E4m3 scale{static_cast<std::uint8_t>(1 + turn % largest)};
    problem.sfb.bytes[s] = scale.bits;
    partners[s] = largest_partner(scale, largest_product, canvas.contract);
  }
  rng.fill(problem.sfa.bytes);
  const std::int64_t blocks = problem.sfa.columns;
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    std::uint8_t* row = problem.sfa.row(i, n);
    for (std::int64_t s = 0; s < blocks; ++s) row[s] = 1 + (row[s] * partners[n * blocks + s] >> 8);
  });
}

std::int64_t draw_column(std::int64_t k, Rng& rng) {
  const std::int64_t tile = std::int64_t{1} << rng.between(4, 11);
  switch (rng.below(8)) {
    case 0: return k - 1;
    case 1: return k - 1 - rng.below(std::min(k, tile));
    case 2: return std::clamp<std::int64_t>(rng.below(k / tile + 1) * tile - rng.below(2), 0, k - 1);
    default: return rng.below(k);
  }
}

}  // namespace values

Problem make_problem(const Shape& shape, const ValueRecipe& recipe, const Contract& contract) {
  using namespace values;
  constexpr std::array kPainters{
      paint_dense,        paint_comb,     paint_one_hot, paint_one_hot_vector, paint_one_block, paint_scale_cycle,
      paint_constant,     paint_tame,     paint_zeros,   paint_cancel,         paint_absorb,    paint_ties,
      paint_large_scales, paint_gaussian, paint_random,  paint_nan_scales,     paint_echoes,    paint_largest_sum,
      paint_random_signs, paint_tame,     paint_ordinary};
  static_assert(kPainters.size() == static_cast<std::size_t>(Pattern::kOrdinary) + 1);
  Canvas canvas{Problem(shape), contract, recipe, Rng(recipe.seed)};
  Problem& problem = canvas.problem;
  problem.output = recipe.output;
  kPainters[static_cast<std::size_t>(recipe.pattern)](canvas);
  if (!canvas.alpha_is_set) problem.alpha = draw_alpha(canvas);
  for (ByteMatrix* scales : {&problem.sfa, &problem.sfb}) {
    keep_scales_inside(*scales, contract.largest_scale().bits);
    const bool signs_by_turn = recipe.pattern == Pattern::kScaleCycle || recipe.pattern == Pattern::kNanScales;
    const bool keeps_signs = signs_by_turn || recipe.pattern == Pattern::kContest;
    if (contract.signed_scales && !keeps_signs && canvas.rng.one_in(4)) sign_some_scales(*scales, canvas.rng);
  }
  if (shape.k % kElementsPerByte != 0) {  // So that equal problems compare equal.
    for (ByteMatrix* values : {&problem.a, &problem.b}) {
      for (std::int64_t end = values->columns; end <= std::ssize(values->bytes); end += values->columns) {
        values->bytes[end - 1] &= 0x0F;
      }
    }
  }
  seal_values(problem, recipe.pattern);
  return std::move(problem);
}

}  // namespace fp4check
