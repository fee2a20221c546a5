// `strided`: a warp to a row and a lane to a block, at any strides. The plainest kernel for the full contract.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "common/arguments.hpp"
#include "common/bands.cuh"
#include "common/half_dot.cuh"
#include "common/launch.cuh"
#include "common/load.cuh"
#include "common/reduce.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpSize;

// The blocks lane, lane + 32 and so on of one row.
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

cudaError_t launch(const fp4check_gemv_args& args) {
  const Bands bands(args, kWarps);
  strided_gemv<<<bands.grid(), kThreads, 0, static_cast<cudaStream_t>(args.stream)>>>(args, bands);
  return cudaGetLastError();
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() {
  return R"(
accumulate = "fp32"
nan_scales = true
signed_scales = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  return are_valid(args) ? status_of(launch(*args)) : FP4CHECK_REFUSED;
}
