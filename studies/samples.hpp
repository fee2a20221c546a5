// The inputs of a study: what people compute, not what finds faults.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "studies/study.hpp"
#include "weights/weights.hpp"

namespace fp4check {

inline constexpr std::int64_t kMostTokens = 16;  // Each may cost a copy of the matrix.

struct TokenRange {
  std::int64_t first = 0, count = 1;
};

// One matrix and its tokens.
struct Sample {
  // One batch. Its alpha is the product of the two global scales.
  std::function<Problem(const Formats&, TokenRange)> problem_in;
  // The answers before quantising, in the order token, row. Empty if there was no before.
  std::function<std::vector<double>()> unquantised;
};

struct Setting {
  Point point;  // Its errors are not filled in, and its N counts all its tokens.
  std::function<Sample()> make;
  const Format* stored = nullptr;  // The only format that its matrix comes in, if any.

  bool comes_in(const Formats& pair) const { return stored == nullptr || stored == pair.a; }
};

[[nodiscard]] std::vector<Setting> synthetic_settings(std::uint64_t seed, MxRecipe recipe);

struct Tokens {
  std::vector<std::vector<float>> given;
  std::int64_t gaussians = 1;  // So many are drawn if none is given.
  std::uint64_t seed = 0;
  MxRecipe recipe = MxRecipe::kFloor;
};

// Each layer times the tokens. An InputError says where their lengths disagree.
[[nodiscard]] std::vector<Setting> layer_settings(const std::vector<StoredLayer>& layers, const Tokens& tokens);

// Flips signs in a until each row's sum for the first token is about 1 / `ratio` of the sum of its terms' magnitudes.
void steer_cancellation(Problem& problem, double ratio, std::uint64_t seed);

}  // namespace fp4check
