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
  std::vector<std::vector<float>> vectors;
  std::vector<Setting> layers;  // None without --weights. They refer to `vectors`.
  std::vector<UnreadTensor> unread;

  // Reads the headers now, so that a bad file costs no build.
  RealData(const RealDataOptions& options, std::uint64_t seed) {
    constexpr std::size_t kMostVectors = 16;  // Each costs a copy of the matrix.
    if (!options.weights) return;
    if (options.vector_path) vectors = load_vectors(*options.vector_path);
    if (vectors.size() > kMostVectors)
      fail("{} holds {} vectors, and the limit is {}", *options.vector_path, vectors.size(), kMostVectors);
    Weights weights = open_weights(*options.weights, options);
    layers = layer_settings(weights.layers, vectors, seed);
    unread = std::move(weights.unread);
  }
  RealData(const RealData&) = delete;
  RealData& operator=(const RealData&) = delete;
};

}  // namespace fp4check::cli
