// A model's matrices, from safetensors, GGUF or .npy files. Every failure is an InputError that names the file, the
// tensor and the cause. docs/weights.md lists what is understood.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "reference/layout.hpp"
#include "reference/quantiser.hpp"

namespace fp4check {

enum class GlobalScale : std::uint8_t { kMultiplies, kDivides };

constexpr std::string_view name_of(GlobalScale use) {
  return use == GlobalScale::kMultiplies ? "multiplies" : "divides";
}

struct WeightOptions {
  std::string pattern;                      // --tensor: a shell pattern for the names. Empty takes all.
  bool transposed = false;                  // --transpose: float matrices are stored [K, M].
  std::optional<GlobalScale> global_scale;  // --global-scale: where names do not tell.
  std::optional<Tiling> scales;             // --scales: how stored block scales lie, where shapes do not tell.
  MxRecipe recipe = MxRecipe::kFloor;       // --mx-recipe: for floats that are quantised to MXFP4 or MXFP8.
};

struct Layer {
  // One batch, whose global scale multiplies. Floats are quantised; any other layer has to be asked for its own format.
  std::function<Quantised(const Format&)> in_format;
  RowReader read_floats;  // Empty if it is stored quantised.
};

struct StoredLayer {
  std::string name;
  std::int64_t m = 0, k = 0;
  const Format* format = nullptr;  // Null for floats.
  std::function<Layer()> load;     // Its pages are in memory only while the result is.
};

// It looks like quantised weights, and was asked for, but is in a form that cannot be read.
struct UnreadTensor {
  std::string name, reason;
};

// Both are in natural order of names.
struct Weights {
  std::vector<StoredLayer> layers;  // Never empty.
  std::vector<UnreadTensor> unread;
};

// Reads and checks the headers and the tensors of scales, and no values.
[[nodiscard]] Weights open_weights(const std::filesystem::path& path, const WeightOptions& options);

// For --vector: rows of equal length, from a .npy or safetensors file that holds one float tensor.
[[nodiscard]] std::vector<std::vector<float>> load_vectors(const std::filesystem::path& path);

}  // namespace fp4check
