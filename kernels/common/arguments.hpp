// What every kernel refuses, whatever its contract.
#pragma once

#include <fp4check/kernel.h>

#include <cmath>
#include <cstdint>
#include <limits>

#include "formats.hpp"

namespace fp4check::kernels {

inline constexpr std::int64_t kMaxK = std::int64_t{1} << 20;  // Up to here a row's exact sum fits 64 bits.

inline bool is_linear(const fp4check_tensor& tensor) {
  return tensor.layout == FP4CHECK_LINEAR && tensor.row_stride >= 0 && tensor.col_stride >= 0;
}

inline bool is_swizzled(const fp4check_tensor& tensor) {
  return tensor.layout == FP4CHECK_SWIZZLE_128X4 || tensor.layout == FP4CHECK_SWIZZLE_8X4;
}

inline bool is_present(const fp4check_tensor& tensor) { return tensor.data != nullptr && tensor.batch_stride >= 0; }

// Whether each of rows x batches rows starts at a multiple of `bytes`. A stride that is never taken does not count.
inline bool has_aligned_rows(const fp4check_tensor& tensor, std::int64_t rows, std::int64_t batches, int bytes) {
  return reinterpret_cast<std::uintptr_t>(tensor.data) % bytes == 0 &&
         (rows == 1 || is_swizzled(tensor) || tensor.row_stride % bytes == 0) &&
         (batches == 1 || tensor.batch_stride % bytes == 0);
}

inline bool are_valid_values(const fp4check_tensor& values) {
  return is_present(values) && values.type == FP4CHECK_E2M1X2 && is_linear(values);
}

inline bool are_valid_scales(const fp4check_tensor& scales) {
  return is_present(scales) && scales.type == FP4CHECK_E4M3 && (is_linear(scales) || is_swizzled(scales));
}

inline bool is_valid_output(const fp4check_tensor& c, std::int64_t m, std::int64_t l) {
  const bool is_float = c.type == FP4CHECK_F16 || c.type == FP4CHECK_BF16 || c.type == FP4CHECK_F32;
  const bool is_broadcast = (m > 1 && c.row_stride == 0) || (l > 1 && c.batch_stride == 0);
  return is_present(c) && is_float && is_linear(c) && !is_broadcast && has_aligned_rows(c, m, l, output_bytes(c.type));
}

inline bool are_valid(const fp4check_gemv_args* args) {
  if (args == nullptr || args->size < sizeof(fp4check_gemv_args)) return false;
  if (args->m < 1 || args->l < 1 || args->k < 1 || args->k > kMaxK) return false;
  if (args->m > std::numeric_limits<std::int64_t>::max() / output_bytes(FP4CHECK_F32) / args->l) return false;
  return are_valid_values(args->a) && are_valid_values(args->b) && are_valid_scales(args->sfa) &&
         are_valid_scales(args->sfb) && is_valid_output(args->c, args->m, args->l) && std::isfinite(args->alpha);
}

}  // namespace fp4check::kernels
