// `persistent`: as many thread blocks as the device holds. In each, a loader warp fills a ring of stages and four warps
// sum them. They meet at mbarriers only, so the loader runs on into the next band while the last is summed and stored.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "common/async_copy.cuh"
#include "common/bands.cuh"
#include "common/launch.cuh"
#include "common/mbarrier.cuh"
#include "common/reduce.cuh"
#include "common/row_major.hpp"
#include "common/stage.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kSummers = 4 * kWarpSize;  // The loader warp comes after them.
constexpr int kThreads = kSummers + kWarpSize;
constexpr int kThreadRows = 4;
constexpr unsigned kStages = 4;  // A power of two, so that a count of turns may wrap.
constexpr unsigned kAhead = 2;   // Stages that the loader has requested and not yet handed over.
static_assert(kAhead < kStages, "The loader would wait for a stage that it still holds");

// Turn t uses stage t % kStages, and phase t / kStages of its two barriers. `RowLanes` sets the shape of a stage.
template <int RowLanes>
struct Ring {
  using RingStage = Stage<kSummers / RowLanes * kThreadRows, RowLanes>;

  RingStage stages[kStages];
  Mbarrier filled[kStages], emptied[kStages];
};

template <int RowLanes>
__device__ void load_bands(Ring<RowLanes>& ring, const fp4check_gemv_args& args, const Bands& bands, bool aligned,
                           int steps, int lane) {
  std::uint64_t turn = 0;
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    const Band band = bands[index];
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ++turn) {
      if (turn >= kStages) ring.emptied[turn % kStages].wait(static_cast<unsigned>(turn / kStages - 1));
      ring.stages[turn % kStages].template request<kWarpSize>(args, aligned, band, step, lane);
      commit_copies();
      wait_for_copies<kAhead>();
      if (turn >= kAhead) ring.filled[(turn - kAhead) % kStages].arrive();
    }
  }
  wait_for_copies<0>();
  for (std::uint64_t held = turn < kAhead ? 0 : turn - kAhead; held < turn; ++held) {
    ring.filled[held % kStages].arrive();
  }
}

// A thread takes one chunk of four rows, and so decodes b once for all four.
template <int RowLanes>
__device__ void sum_bands(Ring<RowLanes>& ring, const fp4check_gemv_args& args, const Bands& bands, int steps,
                          int thread) {
  const int chunk = thread % RowLanes;
  const int first_row = thread / RowLanes * kThreadRows;
  unsigned turn = 0;
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    float sums[kThreadRows]{};
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ++turn) {
      ring.filled[turn % kStages].wait(turn / kStages);
      const auto& stage = ring.stages[turn % kStages];
      const VectorChunk vector = stage.vector(chunk);
#pragma unroll
      for (int i = 0; i < kThreadRows; ++i) sums[i] = stage.add_product(first_row + i, chunk, vector, sums[i]);
      ring.emptied[turn % kStages].arrive();
    }
    const float sum = sum_four_rows<RowLanes>(sums, chunk);
    if (chunk < kThreadRows) bands[index].store(args, first_row + chunk, sum);
  }
}

template <int RowLanes>
__global__ void __launch_bounds__(kThreads, 4)
    persistent_gemv(const fp4check_gemv_args args, const Bands bands, const bool aligned) {
  __shared__ Ring<RowLanes> ring;
  if (threadIdx.x < kStages) {
    ring.filled[threadIdx.x].init(kWarpSize);
    ring.emptied[threadIdx.x].init(kSummers);
  }
  __syncthreads();

  const auto thread = static_cast<int>(threadIdx.x);
  const int steps = ceil_div(static_cast<int>(args.k), Ring<RowLanes>::RingStage::kColumns);
  if (thread < kSummers) {
    sum_bands(ring, args, bands, steps, thread);
  } else {
    load_bands(ring, args, bands, aligned, steps, thread % kWarpSize);
  }
}

template <int RowLanes>
cudaError_t launch_path(const fp4check_gemv_args& args) {
  auto* kernel = persistent_gemv<RowLanes>;
  int multiprocessors = 0;
  int resident = 0;
  cudaError_t error = count_multiprocessors(multiprocessors);
  if (error == cudaSuccess) error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, kThreads, 0);
  if (error != cudaSuccess) return error;

  const Bands bands(args, Ring<RowLanes>::RingStage::kRows);
  auto* stream = static_cast<cudaStream_t>(args.stream);
  kernel<<<bands.grid(multiprocessors * resident), kThreads, 0, stream>>>(args, bands, has_aligned_pieces(args));
  return cudaGetLastError();
}

// A stage is 16 rows of 1,024 columns, or 64 rows of 256 where short rows would leave most of that empty.
cudaError_t launch(const fp4check_gemv_args& args) {
  constexpr int kLongestShortRow = 512;
  return args.k <= kLongestShortRow ? launch_path<8>(args) : launch_path<kWarpSize>(args);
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
  const auto valid = read_row_major_arguments(args);
  return valid ? status_of(launch(*valid)) : FP4CHECK_REFUSED;
}
