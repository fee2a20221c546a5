// Model Optimizer writes NAME, NAME_scale and NAME_scale_2, which multiplies.
// compressed-tensors writes NAME_packed, NAME_scale and NAME_global_scale, which divides.
#include "weights/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "weights/float_matrix.hpp"

namespace fp4check {
namespace {

using Extents = std::vector<std::int64_t>;

constexpr std::string_view kPacked = "_packed";

const ModelTensor* find(const Model& model, const std::string& name) {
  const auto found = model.find(name);
  return found == model.end() ? nullptr : &found->second;
}

std::int64_t matrices_in(const ModelTensor& values) { return values.shape.size() == 3 ? values.shape[0] : 1; }

std::span<const std::uint8_t> part_of(const ModelTensor& tensor, std::int64_t index, std::int64_t count) {
  const std::size_t size = tensor.bytes.size() / count;
  return tensor.bytes.subspan(index * size, size);
}

Shape shape_of(const ModelTensor& values) {
  const std::int64_t width = values.shape.back();  // In nibbles for F4, and otherwise in bytes.
  if (values.dtype == "F4" && width % kNvfp4.values_per_byte() != 0)
    fail("{} has rows that end within a byte", values.subject());
  const Shape shape{values.shape.end()[-2], values.dtype == "F4" ? width : width * kNvfp4.values_per_byte(), 1};
  about(values.subject(), [&] { require_valid(shape); });
  return shape;
}

// Whether a producer gives scales in this tiling that shape: flat, padded to whole tiles, or a tile as 32 x 16.
bool fits(Tiling tiling, const Shape& shape, const Extents& stored) {
  const bool linear = tiling == Tiling::kLinear;
  const std::int64_t rows = round_up(shape.m, tile_rows(tiling));
  const std::int64_t columns = linear ? kNvfp4.blocks(shape.k) : round_up(kNvfp4.blocks(shape.k), kTileColumns);
  return stored == Extents{rows * columns} || stored == Extents{rows, columns} ||
         (tiling == Tiling::k128x4 && stored == Extents{rows / 4, columns * 4});
}

Tiling tiling_of(const ModelTensor& scales, const ModelTensor& values, const Shape& shape,
                 const WeightOptions& options) {
  const bool stacked = values.shape.size() == 3;
  Extents stored;  // Of one matrix's scales.
  if (!stacked || (!scales.shape.empty() && scales.shape[0] == values.shape[0])) {
    stored.assign(scales.shape.begin() + (stacked ? 1 : 0), scales.shape.end());
  }
  std::vector<std::string_view> possible;
  for (const Tiling tiling : {Tiling::kLinear, Tiling::k128x4, Tiling::k8x4}) {
    if (fits(tiling, shape, stored)) possible.push_back(name_of(tiling));
  }
  if (possible.empty()) {
    Extents needed = values.shape;
    needed.back() = kNvfp4.blocks(shape.k);
    fail("{} disagrees in shape with '{}' ({}), which needs [{}]: one scale for every {} elements", scales.subject(),
         excerpt(values.name), describe_tensor(values.dtype, values.shape), fmt::join(needed, ", "), kNvfp4.block_size);
  }
  if (options.scales) {
    if (fits(*options.scales, shape, stored)) return *options.scales;
    fail("{} does not have the shape of --scales {} for {} x {} elements; it fits --scales {}", scales.subject(),
         name_of(*options.scales), shape.m, shape.k, fmt::join(possible, "|"));
  }
  // Model Optimizer's exports for single-file runtimes have these keys. They may tile the scales and keep their shape.
  const auto& metadata = values.file->metadata;
  const bool may_be_tiled =
      possible.size() > 1 && (metadata.contains("quantization_config") || metadata.contains("_quantization_metadata"));
  if (stored == Extents{shape.m, kNvfp4.blocks(shape.k)} && !may_be_tiled) return Tiling::kLinear;
  fail("{}: neither name nor shape tells how these scales are laid out; say so with --scales {}", scales.subject(),
       fmt::join(possible, "|"));
}

struct BlockScales {
  std::shared_ptr<const ModelFile> file;
  std::span<const std::uint8_t> bytes;
  Tiling tiling;
};

CodeMatrix read_linear(const BlockScales& stored, const Shape& shape) {
  CodeMatrix scales(kNvfp4.scale, shape.m, kNvfp4.blocks(shape.k), 1);
  if (stored.tiling == Tiling::kLinear) {
    std::ranges::copy(stored.bytes, scales.bytes.begin());
  } else {
    for (std::int64_t i = 0; i < scales.rows; ++i) {
      for (std::int64_t s = 0; s < scales.row_bytes; ++s) {
        scales.row(i, 0)[s] = stored.bytes[swizzled_offset(stored.tiling, i, s, scales.row_bytes)];
      }
    }
  }
  release_pages(stored.bytes);
  return scales;
}

BlockScales open_block_scales(const ModelTensor& values, std::int64_t index, const Model& model,
                              const WeightOptions& options) {
  const std::string name = weight_name_of(values.name) + "_scale";
  const ModelTensor* scales = find(model, name);
  if (scales == nullptr) {
    fail("{} lacks its block scales, '{}'; if they are in another shard, give the folder", values.subject(),
         excerpt(name));
  }
  if (scales->dtype != "F8_E4M3" && scales->dtype != "U8") {
    fail("{} is not F8_E4M3, so '{}' is not NVFP4; leave it out with --tensor", scales->subject(),
         excerpt(values.name));
  }
  const Shape shape = shape_of(values);
  const Tiling tiling = tiling_of(*scales, values, shape, options);
  BlockScales stored{scales->file, part_of(*scales, index, matrices_in(values)), tiling};
  const CodeMatrix linear = read_linear(stored, shape);
  const auto bad = std::ranges::find_if(linear.bytes, [](std::uint8_t bits) { return bits > kE4m3.largest(); });
  if (bad != linear.bytes.end()) {
    const std::int64_t place = bad - linear.bytes.begin();
    fail("{} has a {} scale (0x{:02X}) at row {}, block {}{}", scales->subject(),
         kE4m3.is_nan(*bad) ? "NaN" : "negative", *bad, place / linear.row_bytes, place % linear.row_bytes,
         values.shape.size() == 3 ? fmt::format(" of matrix {}", index) : "");
  }
  return stored;
}

float read_global_scale(const ModelTensor& tensor, std::int64_t index, std::int64_t matrices) {
  std::int64_t count = 1;
  for (const std::int64_t extent : tensor.shape) count *= extent;
  if (!holds_floats(tensor) || (count != 1 && count != matrices)) {
    fail("{} is a global scale, so it must be one float{}", tensor.subject(),
         matrices > 1 ? fmt::format(", or one for each of {} matrices", matrices) : "");
  }
  ModelTensor one = tensor;
  one.shape.clear();
  one.bytes = part_of(tensor, index % count, count);
  float scale = 0;
  FloatMatrix(one).read(0, std::span(&scale, 1));
  if (!std::isfinite(scale) || scale <= 0) {
    fail("{} holds {}, but a global scale must be finite and positive", tensor.subject(), scale);
  }
  return scale;
}

// What multiplies the values, whether the file stores that or its inverse.
float global_scale_of(const ModelTensor& values, std::int64_t index, const Model& model, const WeightOptions& options) {
  const std::string weight = weight_name_of(values.name);
  const bool packed = weight != values.name;
  const std::string factor_name = weight + "_scale_2", divisor_name = weight + "_global_scale";
  const ModelTensor* factor = find(model, factor_name);
  const ModelTensor* divisor = find(model, divisor_name);
  if (factor == nullptr && divisor == nullptr) {
    fail("{} lacks its global scale, '{}'; if that is in another shard, give the folder", values.subject(),
         excerpt(packed ? divisor_name : factor_name));
  }
  if (!options.global_scale && (packed ? factor : divisor) != nullptr) {
    fail(
        "{} has the global scale '{}', which mixes the names of Model Optimizer and compressed-tensors; say what the "
        "scale does with --global-scale multiplies|divides",
        values.subject(), excerpt(packed ? factor_name : divisor_name));
  }
  const bool divides = options.global_scale ? options.global_scale == GlobalScale::kDivides : packed;
  const ModelTensor& tensor = factor == nullptr || (divides && divisor != nullptr) ? *divisor : *factor;
  const float scale = read_global_scale(tensor, index, matrices_in(values));
  if (divides && std::isinf(1 / scale)) fail("{} holds {}, which is too small to divide by", tensor.subject(), scale);
  return divides ? 1 / scale : scale;
}

}  // namespace

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

std::string weight_name_of(std::string_view name) {
  return std::string(name.substr(0, name.size() - (name.ends_with(kPacked) ? kPacked.size() : 0)));
}

bool holds_nvfp4_values(const ModelTensor& tensor, const Model& model) {
  const std::string weight = weight_name_of(tensor.name);
  return tensor.dtype == "F4" ||
         (tensor.dtype == "U8" && (weight.ends_with("weight") || model.contains(weight + "_scale")));
}

StoredLayer open_nvfp4(const ModelTensor& values, std::int64_t index, const Model& model,
                       const WeightOptions& options) {
  if (const std::string mark = module_of(values.name) + "comfy_quant"; model.contains(mark)) {
    fail("{} is marked by '{}' as ComfyUI's, whose order of nibbles is not read", values.subject(), excerpt(mark));
  }
  const Shape shape = shape_of(values);
  const BlockScales scales = open_block_scales(values, index, model, options);
  const float global_scale = global_scale_of(values, index, model, options);
  const auto load = [shape, scales, global_scale, file = values.file,
                     bytes = part_of(values, index, matrices_in(values))] {
    Layer layer{shape.k, {{kNvfp4, shape.m, shape.k, 1}, global_scale}};
    layer.matrix.scales = read_linear(scales, shape);
    std::ranges::copy(bytes, layer.matrix.values.bytes.begin());
    release_pages(bytes);
    return layer;
  };
  return {.m = shape.m, .k = shape.k, .load = load};
}

}  // namespace fp4check
