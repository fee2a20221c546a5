#include "weights/checkpoint.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "weights/global_scale.hpp"
#include "weights/stored_form.hpp"

namespace fp4check {
namespace {

// One matrix of a tensor, which it keeps mapped.
struct MatrixBytes {
  ModelTensor tensor;
  StoredForm form;
  std::int64_t index;

  std::span<const std::uint8_t> bytes() const { return tensor.part(index, form.shape.l); }

  // `codes` are its scales or its values.
  void require_numbers(const CodeMatrix& codes) const {
    const ElementType& type = *codes.type;
    const bool are_scales = &type == &form.format->scale;
    const auto is_bad = [&](Code code) { return type.is_nan(code) || (type.is_negative(code) && are_scales); };
    if (type.bits() != 8 || std::ranges::none_of(codes.distinct_codes(), is_bad)) return;
    const std::int64_t place = std::ranges::find_if(codes.bytes, is_bad) - codes.bytes.begin();
    const Code bad = codes.bytes[place];
    fail("{} has a {} {} (0x{:02X}) at row {}, {} {}{}", tensor.subject(), type.is_nan(bad) ? "NaN" : "negative",
         are_scales ? "scale" : "value", bad, place / codes.row_bytes, are_scales ? "block" : "column",
         place % codes.row_bytes, form.shape.l > 1 ? fmt::format(" of matrix {}", index) : "");
  }
};

void read_linear(const MatrixBytes& stored, CodeMatrix& codes) {
  const std::span<const std::uint8_t> bytes = stored.bytes();
  if (!stored.form.is_transposed) std::ranges::copy(bytes, codes.bytes.begin());
  constexpr std::int64_t kBand = 64;  // So many rows use up a cache line of the file.
  for (std::int64_t first = 0; stored.form.is_transposed && first < codes.rows; first += kBand) {
    for (std::int64_t j = 0; j < codes.row_bytes; ++j) {
      for (std::int64_t i = first; i < std::min(first + kBand, codes.rows); ++i)
        codes.row(i, 0)[j] = bytes[j * codes.rows + i];
    }
  }
}

CodeMatrix read_scales(const MatrixBytes& stored) {
  const StoredForm& form = stored.form;
  CodeMatrix scales(form.format->scale, form.shape.m, form.format->blocks(form.shape.k), 1);
  if (form.tiling == Tiling::kLinear) {
    read_linear(stored, scales);
  } else {
    const std::span<const std::uint8_t> tiles = form.is_tiled_as_one ? stored.tensor.bytes : stored.bytes();
    const std::int64_t first = form.is_tiled_as_one ? stored.index * scales.rows : 0;
    for (std::int64_t i = 0; i < scales.rows; ++i) {
      for (std::int64_t s = 0; s < scales.length; ++s)
        scales.row(i, 0)[s] = tiles[swizzled_offset(form.tiling, first + i, s, scales.length)];
    }
  }
  release_pages(stored.bytes());
  stored.require_numbers(scales);
  return scales;
}

// GGUF puts a few scales before their blocks. A block has its first half in the low nibbles, and the rest in the high.
void read_gguf_blocks(const MatrixBytes& stored, Operand& matrix) {
  const Format& format = *matrix.format;
  const std::int64_t together = &format == &kNvfp4 ? 4 : 1, half = format.block_size / 2;
  const std::uint8_t* from = stored.bytes().data();
  for (std::int64_t s = 0; s < std::ssize(matrix.scales.bytes); ++s, from += half) {
    if (s % together == 0) std::copy_n(std::exchange(from, from + together), together, &matrix.scales.bytes[s]);
    std::uint8_t* block = &matrix.values.bytes[s * half];
    for (std::int64_t j = 0; j < half; j += 2) {
      block[j / 2] = (from[j] & 0x0F) | from[j + 1] << 4;
      block[(half + j) / 2] = from[j] >> 4 | (from[j + 1] & 0xF0);
    }
  }
  stored.require_numbers(matrix.scales);
}

Quantised read_matrix(const MatrixBytes& values, const std::optional<MatrixBytes>& scales, float global_scale) {
  const StoredForm& form = values.form;
  Quantised matrix{{*form.format, form.shape.m, form.shape.k, 1}, global_scale};
  if (scales) {
    matrix.scales = read_scales(*scales);
    read_linear(values, matrix.values);
    values.require_numbers(matrix.values);
  } else {
    read_gguf_blocks(values, matrix);
  }
  release_pages(values.bytes());
  return matrix;
}

}  // namespace

StoredLayer open_quantised(const ModelTensor& values, std::int64_t index, const Model& model,
                           const WeightOptions& options) {
  if (const std::string mark = module_of(values.name) + "comfy_quant"; model.contains(mark)) {
    fail("{} is marked by '{}' as ComfyUI's, whose order of nibbles is not read", values.subject(), excerpt(mark));
  }
  Parts parts = *parts_of(values, model);
  const StoredForm form = form_of(values, parts, model, options.scales);
  std::optional<MatrixBytes> scales;
  if (parts.naming != Naming::kGguf) {
    scales = {model.at(parts.scales), form, index};
    read_scales(*scales);
  }
  parts.needs_global_scale &= form.format == &kNvfp4;
  const float global_scale = global_scale_of(values, index, parts, model, options.global_scale);
  const Layer layer{[stored = MatrixBytes{values, form, index}, scales, global_scale](const Format& /*its_own*/) {
    return read_matrix(stored, scales, global_scale);
  }};
  return {.m = form.shape.m, .k = form.shape.k, .format = form.format, .load = [layer] { return Layer(layer); }};
}

}  // namespace fp4check
