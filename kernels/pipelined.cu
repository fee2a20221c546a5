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

constexpr int kChunks = kRowLanes * kLaneChunks;
constexpr int kChunkWords = sizeof(uint4) / sizeof(std::uint32_t);

using RingStage = Stage<kRows, kChunks>;

// A stage's part of b, decoded once for all its rows.
class DecodedVector {
  static_assert(kThreads == kChunkWords * kChunks, "Each thread decodes one word");

 public:
  __device__ void fill(const RingStage& stage, int thread) {
    const int chunk = thread % kChunks;
    const int word = thread / kChunks;
    words_[word][chunk] = decode_vector_word(stage.vector_word(chunk, word));
    if (word == 0) scales_[chunk] = stage.vector_scales(chunk);
  }

  __device__ VectorChunk operator[](int chunk) const {
    const float2 scales = scales_[chunk];
    return {VectorBlock(words_[0][chunk], words_[1][chunk], scales.x),
            VectorBlock(words_[2][chunk], words_[3][chunk], scales.y)};
  }

 private:
  WordHalves words_[kChunkWords][kChunks];
  float2 scales_[kChunks];
};

// A lane takes every eighth chunk, so that the lanes of a row read each bank once.
__device__ float add_stage(const RingStage& stage, const DecodedVector& vector, int row, int lane, float sum) {
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    const int chunk = lane + i * kRowLanes;
    sum = stage.add_product(row, chunk, vector[chunk], sum);
  }
  return sum;
}

__global__ void __launch_bounds__(kThreads)
    pipelined_gemv(const fp4check_gemv_args args, const Bands bands, const bool aligned) {
  __shared__ RingStage ring[kStages];
  __shared__ DecodedVector vector;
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
      if (step < kAhead) continue;
      const RingStage& oldest = ring[(step - kAhead) % kStages];
      vector.fill(oldest, thread);
      __syncthreads();
      sum = add_stage(oldest, vector, row, lane, sum);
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
  const auto valid = read_row_major_arguments(args);
  return valid ? status_of(launch(*valid)) : FP4CHECK_REFUSED;
}
