// Fault: A flag holds the number of the launch whose tokens are decoded, and a graph's replays all have the same
// number.
// Witness: capture a call with M = 64, replay it, change b and replay it again: blocks that do not wait read the old
// token.
// Report: https://github.com/deepseek-ai/DeepGEMM/pull/451
#include <cuda/atomic>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_k = 1 << 14, .max_l = 8};

__device__ float tokens[kLimits.max_l * kLimits.max_k];
__device__ std::uint64_t ready;
std::uint64_t launches = 0;

__global__ void reset() { ready = 0; }

__global__ void gemv(const Args args, std::uint64_t tag) {
  const cuda::atomic_ref<std::uint64_t, cuda::thread_scope_device> flag(ready);
  if (blockIdx.x == 0) {
    for (Index i = threadIdx.x; i < args.l * args.k; i += kThreads) {
      tokens[i] = token_element(args, i / args.k, i % args.k);
    }
    __syncthreads();
    if (threadIdx.x == 0) flag.store(tag, cuda::memory_order_release);
  }
  while (threadIdx.x == 0 && flag.load(cuda::memory_order_acquire) != tag) {
  }
  __syncthreads();
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const float* token = tokens + output / args.m * args.k;
    const float sum = warp_sum(decoded_dot(rows_of(args, output), token, lane(), blocks(args), kLanes));
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  if (!kFault) reset<<<1, 1, 0, stream>>>();
  Args copy = args;
  std::uint64_t tag = ++launches;
  void* parameters[] = {&copy, &tag};
  // Cooperative, so that block 0 is sure to run while the others wait for it.
  const dim3 grid(lesser(tiles(args), resident_blocks(gemv)));
  return cudaLaunchCooperativeKernel(gemv, grid, kThreads, parameters, 0, stream) == cudaSuccess;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
