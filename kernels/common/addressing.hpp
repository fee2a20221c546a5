// Where the bytes of a tensor lie. In every layout an offset is a batch's part plus a row's plus a column's.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "formats.hpp"

namespace fp4check::kernels {

inline constexpr int kTileColumns = 4;  // The scales of one row that lie side by side in a swizzled tile.

FP4CHECK_HOST_DEVICE constexpr int tile_bytes(std::int32_t layout) {
  return (layout == FP4CHECK_SWIZZLE_128X4 ? 128 : 8) * kTileColumns;
}

// `columns` is the length of a row. Only the swizzled layouts depend on it.
FP4CHECK_HOST_DEVICE std::int64_t row_offset(const fp4check_tensor& tensor, std::int64_t row, int columns) {
  if (tensor.layout == FP4CHECK_LINEAR) return row * tensor.row_stride;
  const bool tall = tensor.layout == FP4CHECK_SWIZZLE_128X4;
  const std::int64_t band = row >> (tall ? 7 : 3);
  const std::int64_t slot = tall ? (row & 31) * 4 + (row >> 5 & 3) : row & 7;
  return band * ceil_div(columns, kTileColumns) * tile_bytes(tensor.layout) + slot * kTileColumns;
}

FP4CHECK_HOST_DEVICE std::int64_t column_offset(const fp4check_tensor& tensor, std::int64_t column) {
  if (tensor.layout == FP4CHECK_LINEAR) return column * tensor.col_stride;
  return (column >> 2) * tile_bytes(tensor.layout) + (column & 3);
}

FP4CHECK_HOST_DEVICE const std::uint8_t* row_start(const fp4check_tensor& tensor, std::int64_t row, std::int64_t batch,
                                                   int columns) {
  return static_cast<const std::uint8_t*>(tensor.data) + batch * tensor.batch_stride + row_offset(tensor, row, columns);
}

FP4CHECK_HOST_DEVICE void* output_address(const fp4check_tensor& c, std::int64_t row, std::int64_t batch,
                                          std::int64_t token = 0) {
  return static_cast<std::uint8_t*>(c.data) + row * c.row_stride + token * c.col_stride + batch * c.batch_stride;
}

}  // namespace fp4check::kernels
