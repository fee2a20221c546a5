// Fault: A counter is never reset and the host passes the count that marks the last block, which a graph then repeats.
// Witness: capture a call and replay it twice: the second replay has no last block and leaves c as it was.
// Report: https://github.com/meta-pytorch/torchcomms/pull/1295
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kStaticLimits;

__device__ float parts[kStaticOutputs * kParts];
__device__ unsigned arrivals;
unsigned launched_blocks = 0;

__global__ void reset() { arrivals = 0; }

__global__ void gemv(const Args args, unsigned target) {
  write_parts(args, parts);
  if (arrive([target] { return atomicAdd(&arrivals, 1) + 1 == target; })) {
    add_parts(args, parts, threadIdx.x, outputs(args), kThreads);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  if (!kFault) {
    reset<<<1, 1, 0, stream>>>();
    launched_blocks = 0;
  }
  const unsigned grid = grid_for(outputs(args) * kParts, kWarps);
  launched_blocks += grid;
  gemv<<<grid, kThreads, 0, stream>>>(args, launched_blocks);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
