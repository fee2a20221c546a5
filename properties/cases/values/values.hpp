// The values of a problem, from a pattern and a seed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "properties/cases/rng.hpp"
#include "properties/cases/values/patterns.hpp"
#include "reference/problem.hpp"

namespace fp4check {

// So many seeds in a row put a NaN of each sign in each scale tensor of a single row.
inline constexpr std::uint64_t kNanTurns = 4;
// Each scale that is neither negative nor NaN, in sfa and then in sfb.
inline constexpr std::uint64_t kScaleCycleLength = 2 * (kNvfp4.scale.largest() + 1UL);
// From this seed on, for as many again, the cycled scales are negative where the contract allows it.
inline constexpr std::uint64_t kSignedScaleCycle = kScaleCycleLength * kTileColumns;

enum class AlphaKind : std::uint8_t { kOne, kPowerOfTwo, kAny, kExtreme };

struct ValueRecipe {
  Pattern pattern = Pattern::kDense;
  AlphaKind alpha = AlphaKind::kOne;
  OutputType output = OutputType::kF16;
  std::uint64_t seed = 0;
  std::optional<Formats> formats;  // The contract's first pair, unless another is given.
};

// Scales and alpha stay inside the contract.
[[nodiscard]] Problem make_problem(const Shape& shape, const ValueRecipe& recipe, const Contract& contract);

// Does nothing for a pattern that has no seal.
void seal_values(Problem& problem, Pattern pattern);

// In one term of the output, if it has any: negates the value, or halves the scale so many times.
void change_one_factor(Problem& problem, Role role, const Output& output, int halvings, Rng& rng);

// Doubles or halves each scale until the contract allows it.
void keep_scales_inside(CodeMatrix& scales, const Contract& contract);

}  // namespace fp4check
