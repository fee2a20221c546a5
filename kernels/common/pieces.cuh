// The pieces in which the floating-point kernels read a row: a chunk of values, and a word of scales.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "addressing.hpp"
#include "arguments.hpp"
#include "load.cuh"

namespace fp4check::kernels {

inline constexpr int kChunkColumns = 2 * kBlockSize;            // 16 bytes of values.
inline constexpr int kWordColumns = kTileColumns * kBlockSize;  // What four scales cover.

// Whether whole pieces of `bytes` can be read with one aligned load each.
inline bool has_aligned_pieces(const fp4check_tensor& tensor, std::int64_t rows, std::int64_t batches, int bytes) {
  return has_aligned_rows(tensor, rows, batches, bytes) && (is_swizzled(tensor) || tensor.col_stride == 1);
}

inline bool has_aligned_pieces(const fp4check_gemv_args& args) {
  return has_aligned_pieces(args.a, args.m, args.l, sizeof(uint4)) &&
         has_aligned_pieces(args.b, 1, args.l, sizeof(uint4)) &&
         has_aligned_pieces(args.sfa, args.m, args.l, kTileColumns) &&
         has_aligned_pieces(args.sfb, 1, args.l, kTileColumns);
}

// From one word of a row's scales to the next.
FP4CHECK_HOST_DEVICE std::int64_t word_stride(const fp4check_tensor& scales) {
  return column_offset(scales, kTileColumns);
}

// The loads below take any alignment and any index. What lies past the row's end is not read, and comes back as zeros.

__device__ __forceinline__ uint2 load_block_or_zeros(const std::uint8_t* row, std::int64_t col_stride, int block,
                                                     int k) {
  return block * kBlockSize < k ? load_block(row, col_stride, block, k) : uint2{};
}

__device__ __forceinline__ uint4 load_chunk(const std::uint8_t* row, int chunk, int k, std::int64_t col_stride = 1) {
  const uint2 first = load_block_or_zeros(row, col_stride, 2 * chunk, k);
  const uint2 second = load_block_or_zeros(row, col_stride, 2 * chunk + 1, k);
  return {first.x, first.y, second.x, second.y};
}

__device__ __forceinline__ std::uint32_t load_scale_word(const fp4check_tensor& scales, const std::uint8_t* row,
                                                         int word, int k) {
  const std::uint8_t* first = row + word * word_stride(scales);
  const std::int64_t step = column_offset(scales, 1);
  std::uint32_t codes = 0;
#pragma unroll
  for (int i = 0; i < kTileColumns; ++i) {
    if (word * kWordColumns + i * kBlockSize < k) codes |= std::uint32_t{__ldg(first + i * step)} << (8 * i);
  }
  return codes;
}

// The half of a word that belongs to this chunk, in the low bits.
__device__ __forceinline__ std::uint32_t scales_of_chunk(std::uint32_t word, int chunk) {
  return word >> ((chunk & 1) * 16);
}

}  // namespace fp4check::kernels
