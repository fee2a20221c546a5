// `pipelined`: eight threads to a row, fed by a ring of stages that cp.async fills. Swizzled scales are read in place.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "common/async_copy.cuh"
#include "common/bands.cuh"
#include "common/launch.cuh"
#include "common/reduce.cuh"
#include "common/row_major.hpp"
#include "common/stage.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kRows = 16;
constexpr int kRowLanes = 8;
constexpr int kLaneChunks = 4;
constexpr int kThreads = kRows * kRowLanes;
constexpr int kAhead = 2;  // Stages in flight while one is summed.
constexpr int kStages = kAhead + 1;

using RingStage = Stage<kRows, kRowLanes * kLaneChunks>;

// A lane takes every eighth chunk, so that the lanes of a row read each bank once.
__device__ float add_stage(const RingStage& stage, int row, int lane, float sum) {
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    const int chunk = lane + i * kRowLanes;
    sum = stage.add_product(row, chunk, stage.vector(chunk), sum);
  }
  return sum;
}

__global__ void __launch_bounds__(kThreads)
    pipelined_gemv(const fp4check_gemv_args args, const Bands bands, const bool aligned) {
  __shared__ RingStage ring[kStages];
  const auto thread = static_cast<int>(threadIdx.x);
  const int row = thread / kRowLanes;
  const int lane = thread % kRowLanes;
  const int steps = ceil_div(static_cast<int>(args.k), RingStage::kColumns);
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    const Band band = bands[index];
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps + kAhead; ++step) {
      // One barrier says both that the oldest stage has arrived and that the one before it is free.
      wait_for_copies<kAhead - 1>();
      __syncthreads();
      if (step < steps) ring[step % kStages].request<kThreads>(args, aligned, band, step, thread);
      commit_copies();
      if (step >= kAhead) sum = add_stage(ring[(step - kAhead) % kStages], row, lane, sum);
    }
    sum = sum_lanes<kRowLanes>(sum);
    if (lane == 0) band.store(args, row, sum);
  }
}

cudaError_t launch(const fp4check_gemv_args& args) {
  const Bands bands(args, kRows);
  auto* stream = static_cast<cudaStream_t>(args.stream);
  pipelined_gemv<<<bands.grid(), kThreads, 0, stream>>>(args, bands, has_aligned_pieces(args));
  return cudaGetLastError();
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() {
  return R"(
accumulate = "fp32"
layouts = ["dense", "padded"]
nan_scales = true
signed_scales = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  return are_valid_and_row_major(args) ? status_of(launch(*args)) : FP4CHECK_REFUSED;
}
