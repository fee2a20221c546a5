// The path for short aligned rows, of which a slab would be mostly padding: a few lanes to a row, and no loop.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "../common/batches.hpp"
#include "../common/pieces.cuh"
#include "plan.cuh"
#include "row_sum.cuh"
#include "slab.cuh"
#include "vector.cuh"

namespace fp4check::kernels::exact {

inline constexpr int kShortRowChunks = kSlabChunks / 2;
inline constexpr int kShortRowThreads = 256;

// Two blocks of values and their scales, or zeros past the end of the row.
struct Chunk {
  uint4 values{};
  std::uint16_t scales = 0;

  __device__ Chunk(const std::uint8_t* row, const std::uint8_t* scale_row, unsigned tile_stride, unsigned index,
                   unsigned count) {
    if (index >= count) return;
    values = __ldg(reinterpret_cast<const uint4*>(row) + index);
    scales = __ldg(reinterpret_cast<const std::uint16_t*>(scale_row + (index / 2 * tile_stride + index % 2 * 2)));
  }
};

struct ShortVector {
  BlockUnits values[kShortRowChunks][2];
  int2 scales[kShortRowChunks];
};

// Returns whether a scale is NaN. The whole thread block must call it.
__device__ __forceinline__ bool share_vector(const fp4check_gemv_args& args, const ValueDecoder& decoder,
                                             unsigned chunks, ShortVector& shared) {
  bool nan = false;
  if (threadIdx.x < kShortRowChunks) {
    const Chunk chunk(row_start(args.b, 0, blockIdx.y, 0), row_start(args.sfb, 0, blockIdx.y, 0),
                      tile_stride(args.sfb.layout), threadIdx.x, chunks);
    const __half2 scales = decode_scales(chunk.scales);
    shared.values[threadIdx.x][0] = decoder.decode({chunk.values.x, chunk.values.y});
    shared.values[threadIdx.x][1] = decoder.decode({chunk.values.z, chunk.values.w});
    shared.scales[threadIdx.x] = {to_units(scales.x), to_units(scales.y)};
    nan = !__hbeq2(scales, scales);
  }
  return __syncthreads_or(static_cast<int>(nan)) != 0;
}

// A row has 2^lane_bits lanes. Those past the last row read it again, and store nothing.
static __global__ void __launch_bounds__(kShortRowThreads, 4)
    short_row_gemv(const fp4check_gemv_args args, const double unit, const unsigned lane_bits) {
  __shared__ ShortVector shared;
  const unsigned lanes = 1U << lane_bits, lane = threadIdx.x & (lanes - 1);
  const unsigned row = blockIdx.x * (blockDim.x >> lane_bits) + (threadIdx.x >> lane_bits);
  const unsigned read_row = min(row, static_cast<unsigned>(args.m) - 1);
  const unsigned chunks = static_cast<unsigned>(args.k) / kChunkColumns;
  const auto* values =
      static_cast<const std::uint8_t*>(args.a.data) + blockIdx.y * args.a.batch_stride + read_row * args.a.row_stride;
  const std::uint8_t* scales = row_start(args.sfa, read_row, blockIdx.y, static_cast<int>(2 * chunks));
  LaneCodes codes;
#pragma unroll
  for (unsigned i = 0; i < kLaneChunks; ++i) {
    const Chunk chunk(values, scales, tile_stride(args.sfa.layout), lane + i * lanes, chunks);
    codes.values[i] = chunk.values;
    codes.scales[i] = chunk.scales;
  }

  const ValueDecoder decoder;
  LaneVector vector;
  vector.nan = share_vector(args, decoder, chunks, shared);
#pragma unroll
  for (unsigned i = 0; i < kLaneChunks; ++i) {
    vector.values[i][0] = shared.values[lane + i * lanes][0];
    vector.values[i][1] = shared.values[lane + i * lanes][1];
    vector.scales[i] = shared.scales[lane + i * lanes];
  }

  RowSum sum = dot(decoder, codes, vector);
#pragma unroll 1
  for (unsigned distance = 1; distance < lanes; distance *= 2)
    sum.units += __shfl_down_sync(kWholeWarp, sum.units, distance);
  sum.nan =
      (__ballot_sync(kWholeWarp, static_cast<int>(sum.nan)) >> threadIdx.x % kWarpSize & ((1U << lanes) - 1)) != 0;
  if (lane == 0 && row == read_row) store_sum(args.c, row, blockIdx.y, sum, unit);
}

inline bool has_short_rows(const fp4check_gemv_args& args) {
  return args.k <= std::int64_t{kShortRowChunks} * kChunkColumns && args.k % kChunkColumns == 0 && can_stream(args);
}

// Only for arguments that has_short_rows accepts.
inline cudaError_t launch_short_rows(const fp4check_gemv_args& args) {
  const unsigned lane_bits = std::bit_width(static_cast<unsigned>(args.k / kChunkColumns - 1) / kLaneChunks);
  const std::int64_t lanes = args.m << lane_bits;
  const auto threads =
      static_cast<int>(std::min<std::int64_t>(ceil_div(lanes, kWarpSize) * kWarpSize, kShortRowThreads));
  return launch_in_slices(args, [&](const fp4check_gemv_args& slice) {
    const dim3 grid(static_cast<unsigned>(ceil_div(lanes, threads)), static_cast<unsigned>(slice.l));
    short_row_gemv<<<grid, threads, 0, static_cast<cudaStream_t>(args.stream)>>>(slice, unit_value(args.alpha),
                                                                                 lane_bits);
  });
}

}  // namespace fp4check::kernels::exact
