#include "cli/real_data.hpp"

#include "base/refusals.hpp"

namespace fp4check::cli {

RealData::RealData(const RealDataOptions& options, std::uint64_t seed) {
  constexpr std::size_t kMostVectors = 16;  // Each costs a copy of the matrix.
  if (!options.weights) return;
  if (options.vector_path) vectors_ = load_vectors(*options.vector_path);
  if (vectors_.size() > kMostVectors)
    fail("{} holds {} vectors, and the limit is {}", *options.vector_path, vectors_.size(), kMostVectors);
  const WeightOptions wanted{options.tensor_pattern.value_or(""), options.transposed, options.global_scale,
                             options.scales};
  Weights weights = open_weights(*options.weights, wanted);
  layers_ = layer_settings(weights.layers, vectors_, seed);
  unread_ = std::move(weights.unread);
}

}  // namespace fp4check::cli
