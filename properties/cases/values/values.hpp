// The values of a problem. A pattern aims at rows that are exact in the contract's accumulator, but promises nothing:
// each row is judged from its own terms, so a slip here costs sharpness and can never accuse a kernel.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "properties/cases/rng.hpp"
#include "reference/problem.hpp"

namespace fp4check {

enum class Pattern : std::uint8_t {
  kDense,         // Every code, thinned only as far as exactness needs.
  kComb,          // The rows share out the columns, so that together they touch every one.
  kOneHot,        // One term a row, under any two scales.
  kOneHotVector,  // One element of b.
  kOneBlock,      // One block a row, often at its largest sum.
  kScaleCycle,    // Over kScaleCycleLength seeds, every scale byte in every slot of a tile.
  kConstant,      // One code in each operand.
  kTame,          // The contest's: low nibbles, no signs, scales 0, 1 and 2.
  kZeros,         // Zero rows, blocks, runs and scales, and negative zeros.
  kCancel,        // Two halves that cancel but for one term.
  kAbsorb,        // Small terms between large ones that cancel: needs all of the accumulator's bits.
  kTies,          // Sums on and beside the output's rounding ties.
  kLargeScales,   // Scale products past fp16, or sums that only alpha brings back.
  kGaussian,      // Quantised by the standard recipe.
  kRandom,        // Any codes and scales; mostly judged by the bound.
  kNanScales,     // Ordinary data where the contract has none.
  kEchoes,        // Blocks, rows and batches that differ from their neighbours in one factor of one term.
  kLargestSum,    // Every term at its largest, which fills a kernel's integers.
  // These are sealed (reference/seal.hpp). An edit leaves them unjudged, so a failure on them cannot be shrunk.
  kRandomSigns,  // Dense rows of terms of one size, which are exact in fp16 at any K.
  kContest,      // As kTame, and held to the contest's rule.
  kOrdinary,     // As kGaussian, and held to the statistical limit and to max_error.
};

// All but the sealed ones.
inline constexpr auto kPatterns =
    std::to_array({Pattern::kDense, Pattern::kComb, Pattern::kOneHot, Pattern::kOneHotVector, Pattern::kOneBlock,
                   Pattern::kScaleCycle, Pattern::kConstant, Pattern::kTame, Pattern::kZeros, Pattern::kCancel,
                   Pattern::kAbsorb, Pattern::kTies, Pattern::kLargeScales, Pattern::kGaussian, Pattern::kRandom,
                   Pattern::kNanScales, Pattern::kEchoes, Pattern::kLargestSum});

// So many seeds in a row put a NaN of each sign in each scale tensor of a single row.
inline constexpr std::uint64_t kNanTurns = 4;
inline constexpr std::uint64_t kScaleCycleLength = 254;
// From this seed on, for as many again, the cycled scales are negative where the contract allows it.
inline constexpr std::uint64_t kSignedScaleCycle = kScaleCycleLength * kTileColumns;

enum class AlphaKind : std::uint8_t { kOne, kPowerOfTwo, kAny, kExtreme };

struct ValueRecipe {
  Pattern pattern = Pattern::kDense;
  AlphaKind alpha = AlphaKind::kOne;
  OutputType output = OutputType::kF16;
  std::uint64_t seed = 0;
};

// Scales and alpha stay inside the contract.
[[nodiscard]] Problem make_problem(const Shape& shape, const ValueRecipe& recipe, const Contract& contract);

// Does nothing for a pattern that has no seal.
void seal_values(Problem& problem, Pattern pattern);

// In one term of the row, if it has any: negates the value, or halves the scale so many times.
void change_one_factor(Problem& problem, Role role, std::int64_t row, std::int64_t batch, int halvings, Rng& rng);

}  // namespace fp4check
