// The path for any strides and alignment: a warp to a row, a lane to a block.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>

#include "../common/reduce.cuh"
#include "row_sum.cuh"

namespace fp4check::kernels::exact {

inline constexpr int kGeneralWarps = 4;

static __global__ void __launch_bounds__(kGeneralWarps* kWarpSize)
    general_gemv(const fp4check_gemv_args args, const double unit) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kGeneralWarps + threadIdx.y;
  for (std::int64_t index = first; index < args.m * args.l; index += std::int64_t{gridDim.x} * kGeneralWarps) {
    const std::int64_t batch = index / args.m;
    const std::int64_t row = index - batch * args.m;
    const RowSum part = sum_blocks(args, row, batch, static_cast<int>(threadIdx.x), kWarpSize);
    const RowSum sum{sum_lanes<kWarpSize>(part.units), __any_sync(kWholeWarp, part.nan) != 0};
    if (threadIdx.x == 0) store_sum(args.c, row, batch, sum, unit);
  }
}

inline cudaError_t launch_general(const fp4check_gemv_args& args) {
  constexpr std::int64_t kMaxGrid = 1 << 16;
  const auto grid = static_cast<unsigned>(std::min(ceil_div(args.m * args.l, kGeneralWarps), kMaxGrid));
  general_gemv<<<grid, dim3(kWarpSize, kGeneralWarps), 0, static_cast<cudaStream_t>(args.stream)>>>(
      args, unit_value(args.alpha));
  return cudaGetLastError();
}

}  // namespace fp4check::kernels::exact
