#include "weights/stored_form.hpp"

#include <vector>

#include "base/refusals.hpp"

namespace fp4check {
namespace {

using Extents = std::vector<std::int64_t>;

// MLX has 32-bit words and plain bytes in every mode, so only their ratio tells.
const Format& mlx_format_of(const ModelTensor& values, const ModelTensor& scales) {
  for (const Format* format : kFormats) {
    if (format->has_scales && !scales.shape.empty() && 4 * values.shape.back() % format->block_bytes() == 0 &&
        4 * values.shape.back() / format->block_bytes() == scales.shape.back())
      return *format;
  }
  fail("{} disagrees in shape with '{}' ({}), which needs one scale for every 2, 4 or 8 words", scales.subject(),
       excerpt(values.name), describe_tensor(values.dtype, values.shape));
}

const Format& stored_format_of(const ModelTensor& values, const ModelTensor& scales, const Parts& parts,
                               const Model& model) {
  if (parts.naming == Naming::kMlx) return mlx_format_of(values, scales);
  if (values.dtype == "F8_E4M3") return kMxfp8;
  if (scales.dtype == "F8_E8M0") return kMxfp4;
  if (parts.naming == Naming::kGptOss) {
    if (scales.dtype == "U8") return kMxfp4;
    fail("{} is not U8 or F8_E8M0, so '{}' is not MXFP4", scales.subject(), excerpt(values.name));
  }
  if (scales.dtype == "F8_E4M3") return kNvfp4;
  if (scales.dtype != "U8") {
    fail("{} is not F8_E4M3, F8_E8M0 or U8, so '{}' is neither NVFP4 nor MXFP4; leave it out with --tensor",
         scales.subject(), excerpt(values.name));
  }
  const bool is_nvfp4 = find_tensor(model, parts.factor) != nullptr || find_tensor(model, parts.divisor) != nullptr ||
                        values.bytes.size() == kNvfp4.block_bytes() * scales.bytes.size();
  return is_nvfp4 ? kNvfp4 : kMxfp4;
}

// Whether a producer gives scales in this tiling that shape: flat, padded to whole tiles, or a tile as 32 x 16.
bool fits(Tiling tiling, const StoredForm& form, const Extents& stored) {
  const std::int64_t rows = round_up(form.shape.m, tile_rows(tiling));
  const std::int64_t columns =
      round_up(form.format->blocks(form.shape.k), tiling == Tiling::kLinear ? 1 : kTileColumns);
  return stored == Extents{rows * columns} || stored == Extents{rows, columns} ||
         (tiling == Tiling::k128x4 && stored == Extents{rows / 4, columns * 4});
}

// Those of one matrix; none if a stack's first axes differ.
Extents extents_of(const ModelTensor& scales, const ModelTensor& values) {
  if (!is_stack(values)) return scales.shape;
  if (scales.shape.empty() || scales.shape[0] != values.shape[0]) return {};
  return {scales.shape.begin() + 1, scales.shape.end()};
}

Tiling tiling_of(const ModelTensor& scales, const ModelTensor& values, const StoredForm& form, Naming naming,
                 std::optional<Tiling> asked) {
  const Extents stored = extents_of(scales, values);
  const Extents linear{form.shape.m, form.format->blocks(form.shape.k)};
  std::vector<std::string_view> possible;
  for (const Tiling tiling : {Tiling::kLinear, Tiling::k128x4, Tiling::k8x4}) {
    if (fits(tiling, form, stored)) possible.push_back(name_of(tiling));
  }
  if (possible.empty()) {
    fail("{} disagrees in shape with '{}' ({}), which needs [{}{}]: one scale for every {} elements", scales.subject(),
         excerpt(values.name), describe_tensor(values.dtype, values.shape),
         is_stack(values) ? fmt::format("{}, ", form.shape.l) : "", fmt::join(linear, ", "), form.format->block_size);
  }
  if (asked) {
    if (fits(*asked, form, stored)) return *asked;
    fail("{} does not have the shape of --scales {} for {} x {} elements; it fits --scales {}", scales.subject(),
         name_of(*asked), form.shape.m, form.shape.k, fmt::join(possible, "|"));
  }
  if (naming == Naming::kTorchao && stored != linear && fits(Tiling::k128x4, form, stored)) return Tiling::k128x4;
  // Model Optimizer's exports for single-file runtimes have these keys. They may tile the scales and keep their shape.
  const auto& metadata = values.file->metadata;
  const bool may_be_tiled = (naming == Naming::kModelOptimizer || naming == Naming::kCompressedTensors) &&
                            possible.size() > 1 &&
                            (metadata.contains("quantization_config") || metadata.contains("_quantization_metadata"));
  if (stored == linear && !may_be_tiled) return Tiling::kLinear;
  fail("{}: neither name nor shape tells how these scales are laid out; say so with --scales {}", scales.subject(),
       fmt::join(possible, "|"));
}

}  // namespace

StoredForm form_of(const ModelTensor& values, const Parts& parts, const Model& model, std::optional<Tiling> tiling) {
  const std::int64_t matrices = is_stack(values) ? values.shape[0] : 1, rows = values.shape[is_stack(values) ? 1 : 0];
  const auto checked = [&values](const StoredForm& form) {
    about(values.subject(), [&] { require_valid(form.shape); });
    return form;
  };
  if (parts.naming == Naming::kGguf)
    return checked({values.dtype == "MXFP4" ? &kMxfp4 : &kNvfp4, {rows, values.shape.back(), matrices}});

  const ModelTensor* scales = find_tensor(model, parts.scales);
  if (scales == nullptr) {
    fail("{} lacks its block scales, '{}'; if they are in another shard, give the folder", values.subject(),
         excerpt(parts.scales));
  }
  if (values.dtype == "F4" && values.shape.back() % 2 != 0)
    fail("{} has rows that end within a byte", values.subject());
  const Format& format = stored_format_of(values, *scales, parts, model);
  const std::int64_t row_bytes = std::ssize(values.bytes) / matrices / rows;
  StoredForm form{&format, {rows, row_bytes * format.values_per_byte(), matrices}};

  // Model Optimizer quantises the experts of Llama 4 along K, and then transposes the bytes back.
  const Shape turned{row_bytes, rows * format.values_per_byte(), matrices};
  const Extents stored = extents_of(*scales, values);
  if (parts.naming == Naming::kModelOptimizer && values.dtype != "F4" && !fits(Tiling::kLinear, form, stored) &&
      stored == Extents{format.blocks(turned.k), turned.m})
    return checked({.format = &format, .shape = turned, .is_transposed = true});

  form.tiling = tiling_of(*scales, values, checked(form), parts.naming, tiling);
  form.is_tiled_as_one =
      parts.naming == Naming::kTorchao && form.tiling == Tiling::k128x4 &&
      round_up(matrices * rows, tile_rows(form.tiling)) == matrices * round_up(rows, tile_rows(form.tiling));
  return form;
}

}  // namespace fp4check
