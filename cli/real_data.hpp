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

// Reads the headers now, so that a bad file costs no build. Without --vector, a layer gets so many Gaussian tokens.
inline RealData open_real_data(const RealDataOptions& options, std::int64_t gaussians, std::uint64_t seed) {
  if (!options.weights) return {};
  Tokens tokens{{}, gaussians, seed, options.recipe};
  if (options.vector_path) tokens.given = load_vectors(*options.vector_path);
  if (std::ssize(tokens.given) > kMostTokens)
    fail("{} holds {} vectors, and the limit is {}", *options.vector_path, tokens.given.size(), kMostTokens);
  const Weights weights = open_weights(*options.weights, options);
  return {layer_settings(weights.layers, tokens), weights.unread};
}

}  // namespace fp4check::cli
