// Sound addressing and decoding for the planted kernels, on the CPU and the GPU.
// It shares nothing with reference/, so that one mistake cannot sit on both sides of a check.
#pragma once

#include <fp4check/kernel.h>

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define FP4CHECK_SHARED __host__ __device__ inline
#else
#define FP4CHECK_SHARED inline
#endif

namespace fp4check::planted {

using Args = fp4check_gemv_args;
using Tensor = fp4check_tensor;
using Index = std::int64_t;
using Codes = std::uint64_t;  // One block of E2M1 codes: element j is in bits 4j to 4j + 3.

inline constexpr Index kBlock = 16;
inline constexpr Index kBlockBytes = 8;

FP4CHECK_SHARED constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
FP4CHECK_SHARED constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }
FP4CHECK_SHARED constexpr Index round_down(Index value, Index step) { return value / step * step; }

FP4CHECK_SHARED Index block_count(const Args& args) { return ceil_div(args.k, kBlock); }
FP4CHECK_SHARED Index row_bytes(const Args& args) { return ceil_div(args.k, 2); }

// How many of the first `extent` elements lie in `block`.
FP4CHECK_SHARED Index elements_in(Index block, Index extent) {
  const Index left = extent - block * kBlock;
  return left < kBlock ? left : kBlock;
}

FP4CHECK_SHARED std::uint8_t* address(const Tensor& tensor, Index row, Index column, Index batch) {
  return static_cast<std::uint8_t*>(tensor.data) + row * tensor.row_stride + column * tensor.col_stride +
         batch * tensor.batch_stride;
}

// `tiles` is the number of four-scale tiles along K.
FP4CHECK_SHARED std::uint8_t* scale_address(const Tensor& scales, Index row, Index block, Index batch, Index tiles) {
  if (scales.layout == FP4CHECK_LINEAR) return address(scales, row, block, batch);
  const Index group = scales.layout == FP4CHECK_SWIZZLE_8X4
                          ? (row / 8 * tiles + block / 4) * 8 + row % 8
                          : (row / 128 * tiles + block / 4) * 128 + row % 32 * 4 + row % 128 / 32;
  return static_cast<std::uint8_t*>(scales.data) + batch * scales.batch_stride + group * 4 + block % 4;
}

FP4CHECK_SHARED Codes keep_first(Codes codes, Index count) {
  return count < kBlock ? codes & ((Codes{1} << (4 * count)) - 1) : codes;
}

// Touches only the bytes that hold the `count` elements. The other elements are zero.
FP4CHECK_SHARED Codes gather_codes(const std::uint8_t* first, Index step, Index count) {
  Codes codes = 0;
  for (Index byte = 0; 2 * byte < count; ++byte) codes |= Codes{first[byte * step]} << (8 * byte);
  return keep_first(codes, count);
}

// Twice the value of an element.
FP4CHECK_SHARED constexpr int halves(Codes codes, Index element) {
  const Codes code = codes >> (4 * element);
  const auto magnitude = static_cast<int>((0xC8643210U >> (4 * (code & 7))) & 15);
  return (code & 8) != 0 ? -magnitude : magnitude;
}

FP4CHECK_SHARED float decode_scale(int byte) {
  if ((byte & 0x7F) == 0x7F) return NAN;
  const int exponent = (byte >> 3) & 15;
  const int units = exponent == 0 ? byte & 7 : (8 + (byte & 7)) << (exponent - 1);
  return static_cast<float>((byte & 0x80) != 0 ? -units : units) / 512;
}

}  // namespace fp4check::planted
