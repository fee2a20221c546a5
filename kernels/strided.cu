// `strided`: a warp to a row and a lane to a block, at any strides. The plainest kernel for every format.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "common/arguments.hpp"
#include "common/bands.cuh"
#include "common/elements.hpp"
#include "common/family.hpp"
#include "common/half_dot.cuh"
#include "common/launch.cuh"
#include "common/load.cuh"
#include "common/reduce.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpSize;

// The blocks lane, lane + 32 and so on of one row, for NVFP4 and one token.
__device__ float sum_blocks(const fp4check_gemv_args& args, std::int64_t row, std::int64_t batch, int lane) {
  const auto k = static_cast<int>(args.k);
  const int blocks = ceil_div(k, kBlockSize);
  const std::uint8_t* a = row_start(args.a, row, batch, 0);
  const std::uint8_t* b = row_start(args.b, 0, batch, 0);
  const std::uint8_t* sfa = row_start(args.sfa, row, batch, blocks);
  const std::uint8_t* sfb = row_start(args.sfb, 0, batch, blocks);
  float sum = 0;
#pragma unroll 1
  for (int block = lane; block < blocks; block += kWarpSize) {
    const std::uint32_t a_scale = __ldg(sfa + column_offset(args.sfa, block));
    const std::uint32_t b_scale = __ldg(sfb + column_offset(args.sfb, block));
    const uint2 a_codes = load_block(a, args.a.col_stride, block, k);
    const uint2 b_codes = load_block(b, args.b.col_stride, block, k);
    const float2 scales = decode_scale_pair(a_scale | b_scale << 8);
    sum = VectorBlock(b_codes, scales.y).add_product(a_codes, scales.x, sum);
  }
  return sum;
}

__global__ void __launch_bounds__(kThreads) strided_gemv(const fp4check_gemv_args args, const Bands bands) {
  const auto warp = static_cast<int>(threadIdx.x / kWarpSize);
  const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    const Band band = bands[index];
    const float sum = sum_lanes<kWarpSize>(sum_blocks(args, band.row(warp), band.batch, lane));
    if (lane == 0) band.store(args, warp, sum);
  }
}

// The same in any formats, an element at a time.
__device__ float sum_any_blocks(const ElementReader& a, const ElementReader& b, int k, int lane) {
  float sum = 0;
#pragma unroll 1
  for (int first = lane * kBlockSize; first < k; first += kWarpSize * kBlockSize) {
    const int last = min(k, first + kBlockSize);
    const float a_scale = a.scale(first), b_scale = b.scale(first);
    float weights[kBlockSize];
    a.for_each_value(first, last, [&](int j, float value) { weights[j - first] = value * a_scale; });
    b.for_each_value(first, last, [&](int j, float value) { sum = fmaf(weights[j - first], value * b_scale, sum); });
  }
  return sum;
}

// The grid's y steps through the tokens.
__global__ void __launch_bounds__(kThreads)
    strided_any(const __grid_constant__ fp4check_gemv_args args, const Bands bands) {
  const auto warp = static_cast<int>(threadIdx.x / kWarpSize);
  const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
  const auto k = static_cast<int>(args.k);
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    const Band band = bands[index];
    if (warp >= band.rows) continue;
    const ElementReader a(args.a, args.sfa, band.row(warp), band.batch, k);
    for (std::int64_t token = blockIdx.y; token < args.n; token += gridDim.y) {
      const float sum = sum_lanes<kWarpSize>(sum_any_blocks(a, {args.b, args.sfb, token, band.batch, k}, k, lane));
      if (lane == 0) store_output(args.c, band.row(warp), band.batch, sum * args.alpha, token);
    }
  }
}

cudaError_t launch(const fp4check_gemv_args& args) {
  constexpr std::int64_t kMostTokenBlocks = 1024;
  const Bands bands(args, kWarps);
  const auto stream = static_cast<cudaStream_t>(args.stream);
  if (is_nvfp4_gemv(args)) {
    strided_gemv<<<bands.grid(), kThreads, 0, stream>>>(args, bands);
  } else {
    const dim3 grid(bands.grid(), static_cast<unsigned>(std::min(args.n, kMostTokenBlocks)));
    strided_any<<<grid, kThreads, 0, stream>>>(args, bands);
  }
  return cudaGetLastError();
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() { return FP4CHECK_WHOLE_FAMILY; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  const auto valid = read_arguments(args);
  return valid ? status_of(launch(*valid)) : FP4CHECK_REFUSED;
}
