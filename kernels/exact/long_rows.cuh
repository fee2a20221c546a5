// The path for a few long rows, in any layout: a thread block or a cluster to a row, a lane to a piece of it.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "../common/reduce.cuh"
#include "chunk.cuh"
#include "plan.cuh"
#include "row_sum.cuh"

namespace fp4check::kernels::exact {

// As many warps as lanes, so that one warp adds up their sums.
inline constexpr int kLongRowThreads = kWarpSize * kWarpSize;

inline constexpr int kMaxRowParts = 8;  // The largest cluster that every GPU with clusters has.

// Gives the first thread of the first block the sum of what each block's first thread has. All threads must call it.
__device__ __forceinline__ RowSum sum_over_cluster(RowSum part) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  __shared__ std::uint64_t units[kMaxRowParts];
  __shared__ bool nans[kMaxRowParts];
  const bool is_first = threadIdx.x == 0 && threadIdx.y == 0;
  // A block's shared memory may be written only once it has started.
  __cluster_barrier_arrive_relaxed();
  __cluster_barrier_wait();
  if (is_first) {
    *static_cast<std::uint64_t*>(__cluster_map_shared_rank(&units[blockIdx.x], 0)) = part.units;
    *static_cast<bool*>(__cluster_map_shared_rank(&nans[blockIdx.x], 0)) = part.nan;
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  if (!is_first || blockIdx.x != 0) return {};
#pragma unroll 1
  for (unsigned block = 1; block < gridDim.x; ++block) part = {part.units + units[block], part.nan || nans[block]};
#endif
  return part;
}

// As sum_blocks, for arguments that has_whole_chunks accepts. The whole warp must call it.
__device__ __forceinline__ RowSum sum_chunks(const fp4check_gemv_args& args, unsigned row, unsigned batch,
                                             unsigned first, unsigned step) {
  constexpr int kAtOnce = 2;
  const unsigned chunks = static_cast<unsigned>(args.k) / kChunkColumns;
  const std::uint8_t* a = row_start(args.a, row, batch, 0);
  const std::uint8_t* b = row_start(args.b, 0, batch, 0);
  const std::uint8_t* sfa = row_start(args.sfa, row, batch, static_cast<int>(2 * chunks));
  const std::uint8_t* sfb = row_start(args.sfb, 0, batch, 0);
  const ValueDecoder decoder;
  RowSum sum;
#pragma unroll 1
  for (unsigned index = first; index < chunks; index += kAtOnce * step) {
    Chunk weights[kAtOnce], codes[kAtOnce];
#pragma unroll
    for (unsigned i = 0; i < kAtOnce; ++i) {
      weights[i] = read_chunk(a, sfa, tile_stride(args.sfa.layout), index + i * step, chunks);
      codes[i] = read_chunk(b, sfb, tile_stride(args.sfb.layout), index + i * step, chunks);
    }
    ChunkUnits vector[kAtOnce];
#pragma unroll
    for (unsigned i = 0; i < kAtOnce; ++i) vector[i] = decode_chunk(decoder, codes[i], sum.nan);
    const RowSum part = dot(decoder, weights, vector);
    sum = {sum.units + part.units, sum.nan || part.nan};
  }
  return sum;
}

// The grid's x axis is one cluster.
template <bool WholeChunks>
static __global__ void __launch_bounds__(kLongRowThreads)
    long_row_gemv(const fp4check_gemv_args args, const double unit) {
  __shared__ std::uint64_t warp_units[kWarpSize];
  const auto thread = static_cast<int>(blockIdx.x * kLongRowThreads + threadIdx.y * kWarpSize + threadIdx.x);
  const auto threads = static_cast<int>(gridDim.x * kLongRowThreads);
  const RowSum part = WholeChunks ? sum_chunks(args, blockIdx.y, blockIdx.z, thread, threads)
                                  : sum_blocks(args, blockIdx.y, blockIdx.z, thread, threads);
  const std::uint64_t units = sum_lanes<kWarpSize>(part.units);
  if (threadIdx.x == 0) warp_units[threadIdx.y] = units;
  RowSum sum{0, __syncthreads_or(static_cast<int>(part.nan)) != 0};
  if (threadIdx.y == 0) sum.units = sum_lanes<kWarpSize>(warp_units[threadIdx.x]);
  if (gridDim.x > 1) sum = sum_over_cluster(sum);
  if (thread == 0) store_sum(args.c, blockIdx.y, blockIdx.z, sum, unit);
}

// The other paths give a thread block four rows, which would leave most multiprocessors idle. Streaming is still
// the faster while its warps span a row in one step.
inline bool has_few_long_rows(const fp4check_gemv_args& args, int multiprocessors) {
  return args.m * args.l <= multiprocessors && args.k > std::int64_t{kMaxWarps} * kSlabColumns;
}

// A cluster needs its multiprocessors close together, so only half of them count. A part is at least two steps.
inline unsigned count_row_parts(const fp4check_gemv_args& args, int multiprocessors) {
  const std::int64_t steps = args.k / kBlockSize / kLongRowThreads;
  const std::int64_t most = std::min(steps / 2, multiprocessors / 2 / (args.m * args.l));
  return std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(most, 1, kMaxRowParts)));
}

// Only for arguments that has_few_long_rows accepts.
inline cudaError_t launch_long_rows(const fp4check_gemv_args& args, int multiprocessors) {
  const auto kernel = has_whole_chunks(args) ? long_row_gemv<true> : long_row_gemv<false>;
  // The code that runs decides, and not the GPU: it may have been compiled from the PTX of an older one.
  cudaFuncAttributes code{};
  if (const cudaError_t error = cudaFuncGetAttributes(&code, kernel); error != cudaSuccess) return error;
  const unsigned parts = code.ptxVersion >= 90 ? count_row_parts(args, multiprocessors) : 1;

  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {parts, 1, 1};
  const cudaLaunchConfig_t config{.gridDim = {parts, static_cast<unsigned>(args.m), static_cast<unsigned>(args.l)},
                                  .blockDim = {kWarpSize, kWarpSize},
                                  .dynamicSmemBytes = 0,
                                  .stream = static_cast<cudaStream_t>(args.stream),
                                  .attrs = &cluster,
                                  .numAttrs = parts > 1 ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, args, unit_value(args.alpha));
}

}  // namespace fp4check::kernels::exact
