// Sound: A grid-stride loop with 64-bit indices reduces each output with CUB.
// It has no limit on any size, tokens included, and no state between calls.
#include <cub/block/block_reduce.cuh>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_n = 1 << 24, .overlap = true};

__global__ void gemv(const Args args) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ Reduce::TempStorage storage;
  for (Index output = blockIdx.x; output < outputs(args); output += gridDim.x) {
    const float sum = Reduce(storage).Sum(thread_dot(rows_of(args, output), threadIdx.x, blocks(args), kThreads));
    if (threadIdx.x == 0) store(args, output, sum);
    __syncthreads();  // CUB asks for one before its storage is used again.
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<grid_for(outputs(args), 1), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
