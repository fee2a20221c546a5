// What every kernel refuses, whatever its contract.
#pragma once

#include <fp4check/kernel.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>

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

// Of any format. Only b may be floats.
inline bool is_valid_operand(const fp4check_tensor& values, const fp4check_tensor& scales, std::int64_t rows,
                             std::int64_t batches) {
  if (!is_present(values) || !is_linear(values)) return false;
  if (is_float(values.type)) {
    const int bytes = float_bytes(values.type);
    return scales.data == nullptr && values.col_stride % bytes == 0 && has_aligned_rows(values, rows, batches, bytes);
  }
  const bool is_known = values.type == FP4CHECK_E2M1X2 ? scales.type == FP4CHECK_E4M3 || scales.type == FP4CHECK_E8M0
                                                       : values.type == FP4CHECK_E4M3 && scales.type == FP4CHECK_E8M0;
  return is_known && is_present(scales) && (is_linear(scales) || is_swizzled(scales));
}

inline bool is_valid_output(const fp4check_gemv_args& args) {
  const fp4check_tensor& c = args.c;
  const bool is_broadcast =
      (args.m > 1 && c.row_stride == 0) || (args.n > 1 && c.col_stride == 0) || (args.l > 1 && c.batch_stride == 0);
  return is_present(c) && is_float(c.type) && is_linear(c) && !is_broadcast &&
         has_aligned_rows(c, args.m, args.l, float_bytes(c.type)) &&
         (args.n == 1 || c.col_stride % float_bytes(c.type) == 0);
}

// The whole struct, with n at least 1, from a caller that may know a shorter one. Nothing if it is not valid.
inline std::optional<fp4check_gemv_args> read_arguments(const fp4check_gemv_args* given) {
  if (given == nullptr || given->size < offsetof(fp4check_gemv_args, n)) return std::nullopt;
  fp4check_gemv_args args{};
  std::memcpy(&args, given, std::min<std::size_t>(given->size, sizeof args));
  if (args.n == 0) args.n = 1;
  if (args.m < 1 || args.l < 1 || args.n < 1 || args.k < 1 || args.k > kMaxK) return std::nullopt;
  if (args.m > std::numeric_limits<std::int64_t>::max() / float_bytes(FP4CHECK_F32) / args.l / args.n)
    return std::nullopt;
  const bool is_valid = !is_float(args.a.type) && is_valid_operand(args.a, args.sfa, args.m, args.l) &&
                        is_valid_operand(args.b, args.sfb, args.n, args.l) && is_valid_output(args) &&
                        std::isfinite(args.alpha);
  return is_valid ? std::optional(args) : std::nullopt;
}

inline bool is_nvfp4_gemv(const fp4check_gemv_args& args) {
  return args.n == 1 && args.a.type == FP4CHECK_E2M1X2 && args.sfa.type == FP4CHECK_E4M3 &&
         args.b.type == FP4CHECK_E2M1X2 && args.sfb.type == FP4CHECK_E4M3;
}

// For the kernels that take only NVFP4 and one token.
inline std::optional<fp4check_gemv_args> read_gemv_arguments(const fp4check_gemv_args* given) {
  const std::optional<fp4check_gemv_args> args = read_arguments(given);
  return args && is_nvfp4_gemv(*args) ? args : std::nullopt;
}

}  // namespace fp4check::kernels
