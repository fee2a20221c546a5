// The layouts "dense" and "padded", for kernels whose contract has no others.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "addressing.hpp"
#include "arguments.hpp"

namespace fp4check::kernels {

// Columns are adjacent, then rows follow one another, then batches. A stride that is never taken does not count.
inline bool is_row_major(const fp4check_tensor& tensor, std::int64_t row_bytes, std::int64_t rows,
                         std::int64_t batches) {
  if (is_swizzled(tensor)) {
    const int tile = tile_bytes(tensor.layout);
    const std::int64_t band_bytes = ceil_div(row_bytes, kTileColumns) * tile;
    return batches == 1 || tensor.batch_stride / band_bytes >= ceil_div(rows, tile / kTileColumns);
  }
  const bool has_columns = row_bytes > 1 && (tensor.type == FP4CHECK_E2M1X2 || tensor.type == FP4CHECK_E4M3);
  if ((has_columns && tensor.col_stride != 1) || (rows > 1 && tensor.row_stride < row_bytes)) return false;
  if (batches == 1) return true;
  // Divided, since the product of a stride and a count could overflow.
  return tensor.batch_stride >= row_bytes &&
         (rows == 1 || (tensor.batch_stride - row_bytes) / tensor.row_stride >= rows - 1);
}

inline std::optional<fp4check_gemv_args> read_row_major_arguments(const fp4check_gemv_args* given) {
  const std::optional<fp4check_gemv_args> args = read_gemv_arguments(given);
  if (!args) return args;
  const std::int64_t bytes = ceil_div(args->k, 2);
  const std::int64_t blocks = ceil_div(args->k, kBlockSize);
  const bool are_all = is_row_major(args->a, bytes, args->m, args->l) && is_row_major(args->b, bytes, 1, args->l) &&
                       is_row_major(args->sfa, blocks, args->m, args->l) &&
                       is_row_major(args->sfb, blocks, 1, args->l) &&
                       is_row_major(args->c, float_bytes(args->c.type), args->m, args->l);
  return are_all ? args : std::nullopt;
}

}  // namespace fp4check::kernels
