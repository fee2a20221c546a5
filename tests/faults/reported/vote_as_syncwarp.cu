// Fault: Lanes exchange sums through shared memory with only a warp vote between the stores and the loads, and a vote
// orders no memory.
// Witness: K >= 32, such as M = 8, K = 512: lane 0 may read old sums.
// Report: https://github.com/ikawrakow/ik_llama.cpp/pull/2502
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};

__global__ void gemv(const Args args) {
  __shared__ float shares[kWarps][kLanes];
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const float share = thread_dot(rows_of(args, output), lane(), blocks(args), kLanes);
    shares[warp()][lane()] = share;
    const unsigned nonzero = __ballot_sync(kAllLanes, share != 0);
    if (!kFault) __syncwarp();
    if (lane() == 0) {
      float sum = 0;
      for (int other = 0; other < kLanes; ++other) {
        if ((nonzero >> other & 1) != 0) sum += shares[warp()][other];
      }
      store(args, output, sum);
    }
    __syncwarp();  // The next output overwrites the shares.
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
