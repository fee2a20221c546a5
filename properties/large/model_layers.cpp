#include "properties/large/model_layers.hpp"

#include <array>

#include "base/ranges.hpp"

namespace fp4check {
namespace {

struct Model {
  std::int64_t hidden, heads, key_heads, head_size;
  std::int64_t inner;  // Of the feed-forward layers, or of one expert.
};

constexpr auto kModels = std::to_array<Model>({
    {4096, 32, 8, 128, 14336},    // Llama 3 8B, Mixtral
    {8192, 64, 8, 128, 28672},    // Llama 3 70B
    {2880, 64, 8, 64, 2880},      // gpt-oss
    {4096, 32, 32, 128, 11008},   // Llama 2 7B
    {5120, 40, 40, 128, 13824},   // Llama 2 13B
    {16384, 128, 8, 128, 53248},  // Llama 3.1 405B
    {5120, 40, 8, 128, 8192},     // Llama 4
    {3584, 28, 4, 128, 18944},    // Qwen2.5 7B
    {8192, 64, 8, 128, 29568},    // Qwen2.5 72B
    {4096, 32, 8, 128, 12288},    // Qwen3 8B
    {5120, 64, 8, 128, 25600},    // Qwen3 32B
    {2048, 32, 4, 128, 768},      // Qwen3 30B-A3B
    {4096, 64, 4, 128, 1536},     // Qwen3 235B-A22B
});

// The gate and the up projection may be one layer or two.
std::vector<Shape> feed_forward(std::int64_t hidden, std::int64_t inner) {
  return {{2 * inner, hidden}, {inner, hidden}, {hidden, inner}};
}

std::vector<Shape> layers_of(const Model& model, std::int64_t gpus) {
  if (model.heads % gpus != 0) return {};
  const std::int64_t queries = model.heads / gpus * model.head_size;
  const std::int64_t keys = std::max<std::int64_t>(model.key_heads / gpus, 1) * model.head_size;
  return joined({std::vector<Shape>{{queries + 2 * keys, model.hidden}, {model.hidden, queries}},
                 feed_forward(model.hidden, model.inner / gpus)});
}

// Its attention has low-rank projections, of which the first ones are not split.
std::vector<Shape> deepseek_v3_layers(std::int64_t gpus) {
  constexpr std::int64_t kHidden = 7168, kQueryRank = 1536, kKeyRank = 512, kRotary = 64, kHeadSize = 128;
  const std::int64_t heads = 128 / gpus;
  const std::vector<Shape> attention{{kQueryRank + kKeyRank + kRotary, kHidden},
                                     {kQueryRank, kHidden},
                                     {kKeyRank + kRotary, kHidden},
                                     {heads * (kHeadSize + kRotary), kQueryRank},
                                     {heads * 2 * kHeadSize, kKeyRank},
                                     {kHidden, heads * kHeadSize}};
  return joined({attention, feed_forward(kHidden, 18432 / gpus), feed_forward(kHidden, 2048 / gpus)});
}

}  // namespace

std::vector<Shape> model_layers() {
  std::vector<Shape> all;
  const auto add = [&all](const std::vector<Shape>& layers) {
    for (const Shape& layer : layers) {
      if (!contains(all, layer)) all.push_back(layer);
    }
  };
  for (const std::int64_t gpus : {1, 2, 4, 8}) {
    add(deepseek_v3_layers(gpus));
    for (const Model& model : kModels) add(layers_of(model, gpus));
  }
  return all;
}

}  // namespace fp4check
