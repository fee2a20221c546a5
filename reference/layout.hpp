// Where each byte of a tensor lies in memory.
#pragma once

#include <cstdint>
#include <string_view>

#include "reference/problem.hpp"

namespace fp4check {

// The values are those of fp4check_layout. Only scales are ever swizzled.
enum class Tiling : std::uint8_t { kLinear, k128x4, k8x4 };

inline constexpr std::int64_t kTileColumns = 4;

constexpr std::string_view name_of(Tiling tiling) {
  if (tiling == Tiling::kLinear) return "linear";
  return tiling == Tiling::k128x4 ? "128x4" : "8x4";
}

constexpr std::int64_t tile_rows(Tiling tiling) {
  if (tiling == Tiling::kLinear) return 1;
  return tiling == Tiling::k128x4 ? 128 : 8;
}

// The size of one swizzled batch, unused slots included.
constexpr std::int64_t swizzled_bytes(Tiling tiling, std::int64_t rows, std::int64_t columns) {
  return round_up(rows, tile_rows(tiling)) * round_up(columns, kTileColumns);
}

// The place of a scale within its swizzled batch, whose rows have `columns` scales each.
constexpr std::int64_t swizzled_offset(Tiling tiling, std::int64_t row, std::int64_t column, std::int64_t columns) {
  const std::int64_t height = tile_rows(tiling);
  const std::int64_t tile = row / height * ceil_div(columns, kTileColumns) + column / kTileColumns;
  const std::int64_t slot = tiling == Tiling::k128x4 ? row % 32 * 4 + row % height / 32 : row % height;
  return (tile * height + slot) * kTileColumns + column % kTileColumns;
}

// Strides are in bytes. A swizzled tensor uses batch_stride alone.
struct Layout {
  Tiling tiling = Tiling::kLinear;
  std::int64_t row_stride = 0, col_stride = 0, batch_stride = 0;

  constexpr std::int64_t offset(std::int64_t row, std::int64_t column, std::int64_t batch, std::int64_t columns) const {
    if (tiling == Tiling::kLinear) return row * row_stride + column * col_stride + batch * batch_stride;
    return swizzled_offset(tiling, row, column, columns) + batch * batch_stride;
  }
  friend bool operator==(const Layout&, const Layout&) = default;
};

constexpr Layout dense_layout(Tiling tiling, std::int64_t rows, std::int64_t columns, std::int64_t column_bytes = 1) {
  if (tiling == Tiling::kLinear) return {tiling, columns * column_bytes, column_bytes, rows * columns * column_bytes};
  return {tiling, 0, 0, swizzled_bytes(tiling, rows, columns)};
}

struct TensorView {
  const std::uint8_t* data = nullptr;
  Layout layout;
};

// The inputs of one GEMV in any layout, not owned.
struct GemvView {
  Shape shape;
  TensorView a, b, sfa, sfb;
  float alpha = 1;
  OutputType output = OutputType::kF16;
  Formats formats;
};

inline TensorView view_of(const CodeMatrix& matrix) {
  return {matrix.bytes.data(),
          dense_layout(Tiling::kLinear, matrix.rows, matrix.columns(), matrix.type->column_bytes())};
}

inline GemvView view_of(const Problem& problem) {
  return {problem.shape,
          view_of(problem.a.values),
          view_of(problem.b.values),
          view_of(problem.a.scales),
          view_of(problem.b.scales),
          problem.alpha,
          problem.output,
          problem.formats()};
}

}  // namespace fp4check
