// The path for short aligned rows, of which a slab would be partly padding: eight lanes to a row, and no loop.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <array>
#include <cstdint>

#include "../common/batches.hpp"
#include "../common/pieces.cuh"
#include "../common/scale_rows.hpp"
#include "chunk.cuh"
#include "plan.cuh"
#include "row_sum.cuh"
#include "vector.cuh"

namespace fp4check::kernels::exact {

inline constexpr int kShortRowThreads = 128;
inline constexpr int kMaxShortSteps = kLaneChunks - 1;

struct ShortPlan {
  Operand a;
  unsigned a_row_stride, rows, chunks;
  ScaleRows sfa_rows;
  unsigned sfa_tile_stride, sfb_tile_stride;
  Operand sfa, b, sfb;
  double unit;
  fp4check_tensor c;
};

inline ShortPlan plan_short_rows(const fp4check_gemv_args& args) {
  return {
      .a = operand_of(args.a),
      .a_row_stride = static_cast<unsigned>(args.a.row_stride),
      .rows = static_cast<unsigned>(args.m),
      .chunks = static_cast<unsigned>(args.k / kChunkColumns),
      .sfa_rows = ScaleRows(args.sfa, static_cast<int>(args.k / kBlockSize)),
      .sfa_tile_stride = static_cast<unsigned>(tile_stride(args.sfa.layout)),
      .sfb_tile_stride = static_cast<unsigned>(tile_stride(args.sfb.layout)),
      .sfa = operand_of(args.sfa),
      .b = operand_of(args.b),
      .sfb = operand_of(args.sfb),
      .unit = unit_value(args.alpha),
      .c = args.c,
  };
}

// Returns whether a scale is NaN. The whole thread block must call it.
__device__ __forceinline__ bool share_vector(const ShortPlan& plan, const ValueDecoder& decoder, SharedVector& shared) {
  bool nan = false;
  if (threadIdx.x < kSlabChunks) {
    const Chunk chunk = read_chunk(plan.b.start(), plan.sfb.start(), plan.sfb_tile_stride, threadIdx.x, plan.chunks);
    shared.put(threadIdx.x, decode_chunk(decoder, chunk, nan));
  }
  return __syncthreads_or(static_cast<int>(nan)) != 0;
}

// Gives each lane of a team the total of row `lane` % Rows. Lanes first trade halves of the rows that they still have.
template <int Rows>
__device__ __forceinline__ RowSum sum_over_team(RowSum (&sums)[Rows]) {
  bool nan = false;
#pragma unroll
  for (unsigned i = 0; i < Rows; ++i) {
    const unsigned nans = __ballot_sync(kWholeWarp, static_cast<int>(sums[i].nan));
    if (threadIdx.x % Rows == i) nan = (nans >> (threadIdx.x & (kWarpSize - kRowLanes)) & ((1U << kRowLanes) - 1)) != 0;
  }
#pragma unroll
  for (int half = Rows / 2; half > 0; half /= 2) {
    const bool keeps_upper = (threadIdx.x & half) != 0;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const std::uint64_t lower = sums[i].units, upper = sums[i + half].units;
      sums[i].units = (keeps_upper ? upper : lower) + __shfl_xor_sync(kWholeWarp, keeps_upper ? lower : upper, half);
    }
  }
#pragma unroll
  for (int distance = Rows; distance < kRowLanes; distance *= 2)
    sums[0].units += __shfl_xor_sync(kWholeWarp, sums[0].units, distance);
  return {sums[0].units, nan};
}

// A team of eight lanes covers a row in `Steps` loads of 128 bytes, since smaller ones would crowd the L2 cache with
// requests. It takes several rows if they are short enough.
template <int Steps>
static __global__ void __launch_bounds__(kShortRowThreads, 8) short_row_gemv(const ShortPlan plan) {
  constexpr int kRows = kLaneChunks / Steps;
  __shared__ SharedVector shared;
  const unsigned lane = threadIdx.x % kRowLanes;
  const unsigned first_row = (blockIdx.x * (kShortRowThreads / kRowLanes) + threadIdx.x / kRowLanes) * kRows;
  const std::uint8_t* values = plan.a.start() + std::uint64_t{first_row} * plan.a_row_stride;
  const std::uint8_t* scales = plan.sfa.start() + plan.sfa_rows.offset_of(first_row);
  Chunk codes[kRows][Steps];
#pragma unroll
  for (unsigned i = 0; i < kRows; ++i, values += plan.a_row_stride, scales += plan.sfa_rows.next) {
    const unsigned chunks = first_row + i < plan.rows ? plan.chunks : 0;
#pragma unroll
    for (unsigned step = 0; step < Steps; ++step)
      codes[i][step] = read_chunk(values, scales, plan.sfa_tile_stride, lane + step * kRowLanes, chunks);
  }

  const ValueDecoder decoder;
  const bool vector_nan = share_vector(plan, decoder, shared);
  ChunkUnits vector[Steps];
#pragma unroll
  for (unsigned step = 0; step < Steps; ++step) vector[step] = shared.get(lane + step * kRowLanes);

  RowSum sums[kRows];
#pragma unroll
  for (unsigned i = 0; i < kRows; ++i) sums[i] = dot(decoder, codes[i], vector);
  const RowSum sum = sum_over_team(sums);
  const unsigned row = first_row + lane;
  if (lane < kRows && row < plan.rows)
    store_sum(plan.c, row, blockIdx.y, {sum.units, sum.nan || vector_nan}, plan.unit);
}

inline bool has_short_rows(const fp4check_gemv_args& args) {
  return args.k <= std::int64_t{kMaxShortSteps} * kRowLanes * kChunkColumns && has_whole_chunks(args);
}

// Only for arguments that has_short_rows accepts.
inline cudaError_t launch_short_rows(const fp4check_gemv_args& args) {
  const auto steps = static_cast<int>(ceil_div(args.k, kRowLanes * kChunkColumns));
  const auto kernel = std::array{short_row_gemv<1>, short_row_gemv<2>, short_row_gemv<kMaxShortSteps>}.at(steps - 1);
  const int block_rows = kShortRowThreads / kRowLanes * (kLaneChunks / steps);
  return launch_in_slices(args, [&](const fp4check_gemv_args& slice) {
    const dim3 grid(static_cast<unsigned>(ceil_div(args.m, block_rows)), static_cast<unsigned>(slice.l));
    kernel<<<grid, kShortRowThreads, 0, static_cast<cudaStream_t>(args.stream)>>>(plan_short_rows(slice));
  });
}

}  // namespace fp4check::kernels::exact
