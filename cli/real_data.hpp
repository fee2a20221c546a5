// What --weights and --vector name.
#pragma once

#include "base/refusals.hpp"
#include "studies/samples.hpp"
#include "weights/weights.hpp"

namespace fp4check::cli {

struct RealDataOptions : WeightOptions {
  std::optional<std::string> weights, vector_path;
};

struct RealData {
  std::vector<Setting> layers;  // None without --weights.
  std::vector<UnreadTensor> unread;
};

// Reads the headers now, so that a bad file costs no build.
inline RealData open_real_data(const RealDataOptions& options, std::uint64_t seed) {
  constexpr std::size_t kMostVectors = 16;  // Each costs a copy of the matrix.
  if (!options.weights) return {};
  const auto vectors = options.vector_path ? load_vectors(*options.vector_path) : std::vector<std::vector<float>>();
  if (vectors.size() > kMostVectors)
    fail("{} holds {} vectors, and the limit is {}", *options.vector_path, vectors.size(), kMostVectors);
  const Weights weights = open_weights(*options.weights, options);
  return {layer_settings(weights.layers, vectors, seed), weights.unread};
}

}  // namespace fp4check::cli
