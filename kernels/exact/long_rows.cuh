// The path for a few long rows, in any layout: a thread block to a row, a lane to a block of values.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "../common/reduce.cuh"
#include "plan.cuh"
#include "row_sum.cuh"

namespace fp4check::kernels::exact {

// As many warps as lanes, so that one warp adds up their sums.
inline constexpr int kLongRowThreads = kWarpSize * kWarpSize;

static __global__ void __launch_bounds__(kLongRowThreads)
    long_row_gemv(const fp4check_gemv_args args, const double unit) {
  __shared__ std::uint64_t warp_units[kWarpSize];
  const auto thread = static_cast<int>(threadIdx.y * kWarpSize + threadIdx.x);
  const RowSum part = sum_blocks(args, blockIdx.x, blockIdx.y, thread, kLongRowThreads);
  const std::uint64_t units = sum_lanes<kWarpSize>(part.units);
  if (threadIdx.x == 0) warp_units[threadIdx.y] = units;
  const bool nan = __syncthreads_or(static_cast<int>(part.nan)) != 0;
  if (threadIdx.y != 0) return;
  const RowSum sum{sum_lanes<kWarpSize>(warp_units[threadIdx.x]), nan};
  if (threadIdx.x == 0) store_sum(args.c, blockIdx.x, blockIdx.y, sum, unit);
}

// The other paths give a thread block four rows, which would leave most multiprocessors idle. Streaming is still
// the faster while its warps span a row in one step.
inline bool has_few_long_rows(const fp4check_gemv_args& args, int multiprocessors) {
  return args.m * args.l <= multiprocessors && args.k > std::int64_t{kMaxWarps} * kSlabColumns;
}

// Only for arguments that has_few_long_rows accepts.
inline cudaError_t launch_long_rows(const fp4check_gemv_args& args) {
  const dim3 grid(static_cast<unsigned>(args.m), static_cast<unsigned>(args.l));
  long_row_gemv<<<grid, dim3(kWarpSize, kWarpSize), 0, static_cast<cudaStream_t>(args.stream)>>>(
      args, unit_value(args.alpha));
  return cudaGetLastError();
}

}  // namespace fp4check::kernels::exact
