// The sound parts of a CPU GEMV, shared by the kernels of this folder. It needs nothing but kernel.h.
#pragma once

#include <fp4check/kernel.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

namespace narrow {

using Args = fp4check_gemv_args;
using Tensor = fp4check_tensor;
using Index = std::int64_t;
using Byte = std::uint8_t;

inline constexpr const char* kContract = "device = \"cpu\"\n";
inline constexpr Index kBlockSize = 16;  // Elements that share one scale.
inline constexpr Index kBlockBytes = kBlockSize / 2;

constexpr Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }
inline Index block_count(const Args& args) { return ceil_div(args.k, kBlockSize); }
inline Index row_bytes(const Args& args) { return ceil_div(args.k, 2); }

// Twice the value, which is an integer.
inline int doubled_value(int code) {
  static constexpr int kDoubled[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  return kDoubled[code];
}

inline double decode_value(int code) { return doubled_value(code) * 0.5; }

inline double decode_scale(Byte code) {
  if ((code & 0x7F) == 0x7F) return std::numeric_limits<double>::quiet_NaN();
  const int exponent = code >> 3 & 15;
  const int mantissa = code & 7;
  const int units = exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1);
  return (code < 0x80 ? units : -units) / 512.0;
}

inline Byte* address(const Tensor& tensor, Index row, Index column, Index batch) {
  return static_cast<Byte*>(tensor.data) + row * tensor.row_stride + column * tensor.col_stride +
         batch * tensor.batch_stride;
}

inline const Byte* batch_start(const Tensor& tensor, Index batch) { return address(tensor, 0, 0, batch); }

// Where a scale lies within its batch.
inline Index scale_offset(const Args& args, const Tensor& scales, Index row, Index block) {
  if (scales.layout == FP4CHECK_LINEAR) return row * scales.row_stride + block * scales.col_stride;
  const Index across = ceil_div(block_count(args), 4);
  if (scales.layout == FP4CHECK_SWIZZLE_8X4) return (row / 8 * across + block / 4) * 32 + row % 8 * 4 + block % 4;
  return (row / 128 * across + block / 4) * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4;
}

inline Byte sfa_code(const Args& args, Index row, Index block, Index batch) {
  return batch_start(args.sfa, batch)[scale_offset(args, args.sfa, row, block)];
}

inline Byte sfb_code(const Args& args, Index block, Index batch) {
  return batch_start(args.sfb, batch)[scale_offset(args, args.sfb, 0, block)];
}

inline double block_scale(const Args& args, Index row, Index block, Index batch) {
  return decode_scale(sfa_code(args, row, block, batch)) * decode_scale(sfb_code(args, block, batch));
}

inline int value_code(const Tensor& values, Index row, Index element, Index batch) {
  return *address(values, row, element / 2, batch) >> (element % 2 * 4) & 15;
}

// Four times the sum of both products, which is an integer.
inline int byte_dot(Byte a, Byte b) {
  return doubled_value(a & 15) * doubled_value(b & 15) + doubled_value(a >> 4) * doubled_value(b >> 4);
}

// One whole block of consecutive bytes, before scaling.
inline double packed_dot(const Byte* a, const Byte* b) {
  int quarters = 0;
  for (Index i = 0; i < kBlockBytes; ++i) quarters += byte_dot(a[i], b[i]);
  return quarters * 0.25;
}

inline bool has_packed_rows(const Args& args) { return args.a.col_stride == 1 && args.b.col_stride == 1; }

// One block in any layout, whole or not, before scaling.
inline double block_dot(const Args& args, Index row, Index block, Index batch) {
  const Index count = std::min(kBlockSize, args.k - block * kBlockSize);
  const Byte* a = address(args.a, row, block * kBlockBytes, batch);
  const Byte* b = address(args.b, 0, block * kBlockBytes, batch);
  int quarters = 0;
  for (Index i = 0; i < count / 2; ++i) quarters += byte_dot(a[i * args.a.col_stride], b[i * args.b.col_stride]);
  if (count % 2 != 0)
    quarters += byte_dot(a[count / 2 * args.a.col_stride] & 15, b[count / 2 * args.b.col_stride] & 15);
  return quarters * 0.25;
}

inline double dot_blocks(const Args& args, Index row, Index batch, Index first, Index end) {
  double sum = 0;
  for (Index block = first; block < end; ++block) {
    sum += block_scale(args, row, block, batch) * block_dot(args, row, block, batch);
  }
  return sum;
}

inline double dot_row(const Args& args, Index row, Index batch) {
  return dot_blocks(args, row, batch, 0, block_count(args));
}

inline std::uint16_t round_to_f16(float value) { return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value)); }

inline std::uint16_t round_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FC0;
  return static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

inline Index output_bytes(const Args& args) { return args.c.type == FP4CHECK_F32 ? 4 : 2; }
inline float apply_alpha(const Args& args, double sum) { return static_cast<float>(sum * args.alpha); }

inline void write_output(const Args& args, Byte* output, float result) {
  if (args.c.type == FP4CHECK_F32) {
    std::memcpy(output, &result, sizeof result);
    return;
  }
  const std::uint16_t bits = args.c.type == FP4CHECK_F16 ? round_to_f16(result) : round_to_bf16(result);
  std::memcpy(output, &bits, sizeof bits);
}

inline void store(const Args& args, Index row, Index batch, double sum) {
  write_output(args, address(args.c, row, 0, batch), apply_alpha(args, sum));
}

// Calls dot(args, row, batch) for every output and stores what it returns.
template <typename Dot>
void store_all(const Args& args, Dot dot) {
  for (Index batch = 0; batch < args.l; ++batch) {
    for (Index row = 0; row < args.m; ++row) store(args, row, batch, dot(args, row, batch));
  }
}

inline void general_gemv(const Args& args) { store_all(args, dot_row); }

inline bool holds_values(const Tensor& tensor) {
  return tensor.data != nullptr && tensor.type == FP4CHECK_E2M1X2 && tensor.layout == FP4CHECK_LINEAR;
}

inline bool holds_scales(const Tensor& tensor) {
  return tensor.data != nullptr && tensor.type == FP4CHECK_E4M3 && tensor.layout >= FP4CHECK_LINEAR &&
         tensor.layout <= FP4CHECK_SWIZZLE_8X4;
}

inline bool holds_outputs(const Tensor& tensor) {
  return tensor.data != nullptr && tensor.type >= FP4CHECK_F16 && tensor.type <= FP4CHECK_F32 &&
         tensor.layout == FP4CHECK_LINEAR;
}

inline bool accepts(const Args* args) {
  if (args == nullptr || args->size < sizeof *args || args->m < 1 || args->k < 1 || args->l < 1) return false;
  return holds_values(args->a) && holds_values(args->b) && holds_scales(args->sfa) && holds_scales(args->sfb) &&
         holds_outputs(args->c);
}

}  // namespace narrow
