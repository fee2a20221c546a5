// The inputs of a study: what people compute, not what finds faults.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "studies/study.hpp"
#include "weights/weights.hpp"

namespace fp4check {

// One batch. Its alpha is the product of the two global scales.
struct Sample {
  Problem problem;
  std::vector<double> unquantised;  // The answers before quantising, if there was a before.
};

struct Setting {
  Point point;  // Its errors are not filled in.
  std::function<std::vector<Sample>()> make;
};

[[nodiscard]] std::vector<Setting> synthetic_settings(std::uint64_t seed);

// Each layer times each of `vectors`, or else times a Gaussian one. An InputError says where their lengths disagree.
[[nodiscard]] std::vector<Setting> layer_settings(const std::vector<StoredLayer>& layers,
                                                  const std::vector<std::vector<float>>& vectors, std::uint64_t seed);

// Flips signs in a until each row's sum is about 1 / `ratio` of the sum of its terms' magnitudes.
void steer_cancellation(Problem& problem, double ratio, std::uint64_t seed);

}  // namespace fp4check
