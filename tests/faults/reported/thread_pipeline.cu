// Sound: Each thread fetches its weights one step ahead through a two-stage cuda::pipeline.
// A thread reads only what it copied itself, so no barrier is needed.
#include <cuda/pipeline>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_n = 4, .alignment = kBlockBytes, .overlap = true};
constexpr int kStages = 2;

__global__ void gemv(const Args args) {
  __shared__ alignas(kBlockBytes) std::uint8_t stages[kStages][kThreads][kBlockBytes];
  cuda::pipeline<cuda::thread_scope_thread> pipeline = cuda::make_pipeline();
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const Rows rows = rows_of(args, output);
    const auto slot = [&](Index block) { return stages[block / kLanes % kStages][threadIdx.x]; };
    const auto fetch = [&](Index block) {
      pipeline.producer_acquire();
      if (block < blocks(args)) {
        const cuda::aligned_size_t<kBlockBytes> bytes(kBlockBytes);
        cuda::memcpy_async(slot(block), rows.a + block * kBlockBytes, bytes, pipeline);
      }
      pipeline.producer_commit();
    };
    float sum = 0;
    fetch(lane());
    // All lanes take the same steps, some of them empty, so that the warp commits and waits together.
    for (Index first = 0; first < blocks(args); first += kLanes) {
      const Index block = first + lane();
      if (first + kLanes < blocks(args)) fetch(block + kLanes);
      pipeline.consumer_wait();
      if (block < blocks(args)) sum += block_scale(rows, block) * block_dot(slot(block), rows.b + block * kBlockBytes);
      pipeline.consumer_release();
    }
    sum = warp_sum(sum);
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
