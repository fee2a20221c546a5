// Two blocks of values and their scales: what a lane of the paths for aligned rows takes at a time.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "../common/decode.cuh"
#include "row_sum.cuh"

namespace fp4check::kernels::exact {

struct Chunk {
  uint4 values;
  std::uint16_t scales;
};

// Of a row with `count` chunks. Those past its end are zeros.
__device__ __forceinline__ Chunk read_chunk(const std::uint8_t* values, const std::uint8_t* scales,
                                            unsigned tile_stride, unsigned index, unsigned count) {
  if (index >= count) return {};
  return {__ldg(reinterpret_cast<const uint4*>(values) + index),
          __ldg(reinterpret_cast<const std::uint16_t*>(scales + (index / 2 * tile_stride + index % 2 * 2)))};
}

// A chunk of b, decoded.
struct ChunkUnits {
  BlockUnits values[2];
  int2 scales;
};

__device__ __forceinline__ bool has_nan(const __half2& scales) { return !__hbeq2(scales, scales); }

__device__ __forceinline__ ChunkUnits decode_chunk(const ValueDecoder& decoder, const Chunk& chunk, bool& nan) {
  const uint4 values = chunk.values;
  const __half2 scales = decode_scales(chunk.scales);
  nan = nan || has_nan(scales);
  return {{decoder.decode({values.x, values.y}), decoder.decode({values.z, values.w})},
          {to_units(scales.x), to_units(scales.y)}};
}

// The spare nibble of an odd K is in `chunks`, and meets a zero in `vector`.
template <int Count>
__device__ __forceinline__ RowSum dot(const ValueDecoder& decoder, const Chunk (&chunks)[Count],
                                      const ChunkUnits (&vector)[Count]) {
  std::uint64_t units = 0;
  __half2 scale_sum{};  // Too small to overflow, so it is NaN only if a scale is.
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const uint4 values = chunks[i].values;
    const __half2 scales = decode_scales(chunks[i].scales);
    units += scale_dot(decoder.dot({values.x, values.y}, vector[i].values[0]), vector[i].scales.x, to_units(scales.x));
    units += scale_dot(decoder.dot({values.z, values.w}, vector[i].values[1]), vector[i].scales.y, to_units(scales.y));
    scale_sum = i == 0 ? scales : __hadd2(scale_sum, scales);
  }
  return {units, has_nan(scale_sum)};
}

}  // namespace fp4check::kernels::exact
