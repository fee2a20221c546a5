// The value patterns. A pattern aims at rows that are exact in the contract's accumulator, but promises nothing: each
// row is judged from its own terms, so a slip here costs sharpness and can never accuse a kernel.
//
// Most are drawn for one token, in NVFP4's values and scales. carry_over.hpp then makes any formats and tokens of that.
//
// To add one, give it a name, a declaration and a row here, and write its function in a file beside this one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "reference/formats/formats.hpp"

namespace fp4check {

enum class Pattern : std::uint8_t {
  kDense,
  kComb,
  kOneHot,
  kOneHotVector,
  kOneBlock,
  kScaleCycle,
  kConstant,
  kTame,
  kZeros,
  kCancel,
  kAbsorb,
  kTies,
  kLargeScales,
  kGaussian,
  kRandom,
  kNanScales,
  kEchoes,
  kLargestSum,
  kRandomSigns,
  kContest,
  kOrdinary,
  kEveryValue,
  kScaleExponent,
};

inline constexpr std::size_t kExponentRanges = 5;  // That kEveryValue takes in turn, from seed to seed.

namespace values {

struct Draft;  // See draft.hpp.

// indexing.cpp: is each element and scale found and decoded?
void fill_dense(Draft& draft);           // Every code, thinned only as far as exactness needs.
void fill_comb(Draft& draft);            // The rows share out the columns, so that together they touch every one.
void fill_one_hot(Draft& draft);         // One term a row, under any two scales.
void fill_one_hot_vector(Draft& draft);  // One element of b.
void fill_one_block(Draft& draft);       // One block a row, often at its largest sum.
void fill_scale_cycle(Draft& draft);     // Over kScaleCycleLength seeds, every scale in every slot of a tile.
void fill_constant(Draft& draft);        // One code in each operand.
void fill_tame(Draft& draft);            // The contest's: low nibbles, no signs, scales 0, 1 and 2.
void fill_zeros(Draft& draft);           // Zero rows, blocks, runs and scales, and negative zeros.
void fill_nan_scales(Draft& draft);      // Dense data where the contract has no NaN.
// arithmetic.cpp: how are terms added, scaled and rounded?
void fill_cancel(Draft& draft);        // Two halves that cancel but for one term.
void fill_absorb(Draft& draft);        // Small terms between large ones that cancel: needs all the accumulator's bits.
void fill_ties(Draft& draft);          // Sums on and beside the output's rounding ties.
void fill_large_scales(Draft& draft);  // Scale products past fp16, or sums that only alpha brings back.
void fill_gaussian(Draft& draft);      // Quantised by the format's recipe.
void fill_random(Draft& draft);        // Any codes and scales; mostly judged by the bound.
void fill_largest_sum(Draft& draft);   // Every term at its largest, which fills a kernel's integers.
// echoes.cpp: does a cache or shortcut take nearly equal data for equal?
void fill_echoes(Draft& draft);  // Blocks, rows and batches that differ from their neighbours in one factor.
// long_rows.cpp: are dense rows right at any K?
void fill_random_signs(Draft& draft);  // Terms of one size, which are exact in fp16 with random signs.
void fill_ordinary(Draft& draft);      // As fill_gaussian, at any size.
// ranges.cpp: is all of a wider type's range decoded?
void fill_every_value(Draft& draft);     // One term a row, from subnormals to outliers and with every mantissa bit.
void fill_scale_exponent(Draft& draft);  // One E8M0 code, which the seed names; the other factors make up for it.

}  // namespace values

// How a pattern gets the tokens after the first, and its formats.
enum class Carry : std::uint8_t {
  kVaried,    // They get their own signs and scales. A wider type may get more bits, and is then judged by the bound.
  kNewSigns,  // They get their own signs and one power of two, so terms of one size keep it.
  kEchoed,    // Each is the first times a power of two or its negative, so what cancels still does.
  kDirect,    // The pattern draws all by itself.
};

struct PatternRow {
  Pattern pattern;
  std::string_view name;  // As a corpus stores it.
  void (*fill)(values::Draft&);
  Carry carry = Carry::kVaried;
  // It is judged by a rule that needs its values unedited (reference/bounds/seal.hpp), so a failure on it cannot be
  // shrunk. Only suites that name such a pattern try it.
  bool is_sealed = false;
  bool is_for_wider_formats = false;  // It has nothing to add where both operands are NVFP4.
};

inline constexpr auto kPatternTable = std::to_array<PatternRow>({
    {Pattern::kDense, "dense", values::fill_dense},
    {Pattern::kComb, "comb", values::fill_comb},
    {Pattern::kOneHot, "one_hot", values::fill_one_hot},
    {Pattern::kOneHotVector, "one_hot_vector", values::fill_one_hot_vector},
    {Pattern::kOneBlock, "one_block", values::fill_one_block, Carry::kEchoed},
    {Pattern::kScaleCycle, "scale_cycle", values::fill_scale_cycle, Carry::kNewSigns},
    {Pattern::kConstant, "constant", values::fill_constant, Carry::kEchoed},
    {Pattern::kTame, "tame", values::fill_tame, Carry::kEchoed},
    {Pattern::kZeros, "zeros", values::fill_zeros},
    {Pattern::kCancel, "cancel", values::fill_cancel, Carry::kEchoed},
    {Pattern::kAbsorb, "absorb", values::fill_absorb, Carry::kEchoed},
    {Pattern::kTies, "ties", values::fill_ties, Carry::kEchoed},
    {Pattern::kLargeScales, "large_scales", values::fill_large_scales, Carry::kNewSigns},
    {Pattern::kGaussian, "gaussian", values::fill_gaussian, Carry::kDirect},
    {Pattern::kRandom, "random", values::fill_random},
    {Pattern::kNanScales, "nan_scales", values::fill_nan_scales},
    {Pattern::kEchoes, "echoes", values::fill_echoes, Carry::kEchoed},
    {Pattern::kLargestSum, "largest_sum", values::fill_largest_sum, Carry::kEchoed},
    {Pattern::kRandomSigns, "random_signs", values::fill_random_signs, Carry::kNewSigns, true},
    {Pattern::kContest, "contest", values::fill_tame, Carry::kEchoed, true},
    {Pattern::kOrdinary, "ordinary", values::fill_ordinary, Carry::kDirect, true},
    {Pattern::kEveryValue, "every_value", values::fill_every_value, Carry::kDirect, false, true},
    {Pattern::kScaleExponent, "scale_exponent", values::fill_scale_exponent, Carry::kDirect, false, true},
});

constexpr const PatternRow& row_of(Pattern pattern) {
  return *std::ranges::find(kPatternTable, pattern, &PatternRow::pattern);
}

// All but the sealed ones. Those for wider formats come last.
inline constexpr auto kPatterns = [] {
  std::array<Pattern, std::ranges::count(kPatternTable, false, &PatternRow::is_sealed)> patterns{};
  auto next = patterns.begin();
  for (const bool is_for_wider_formats : {false, true}) {
    for (const PatternRow& row : kPatternTable) {
      if (!row.is_sealed && row.is_for_wider_formats == is_for_wider_formats) *next++ = row.pattern;
    }
  }
  return patterns;
}();

// Those that the plan and the fuzzer draw from.
inline std::span<const Pattern> patterns_for(const Formats& formats) {
  constexpr auto kWider = std::ranges::count(kPatternTable, true, &PatternRow::is_for_wider_formats);
  return std::span(kPatterns).first(kPatterns.size() - (formats == Formats() ? kWider : 0));
}

}  // namespace fp4check
