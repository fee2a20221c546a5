// Fault: Thread 0 counts its block as done without waiting for the block's other warps to write their parts.
// Witness: M >= 2, such as M = 64, K = 256, when warp 0 of a block runs ahead of the others.
// Report: https://github.com/NVIDIA/cccl/pull/10627
#include <cuda/atomic>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;

__global__ void gemv(const Args args, float* parts, unsigned* counters) {
  __shared__ bool last;
  write_tile_part(args, parts);
  if (kFault) {
    __threadfence();  // Orders this thread's writes, but waits for no other thread.
  } else {
    __syncthreads();
  }
  if (threadIdx.x == 0) {
    const cuda::atomic_ref<unsigned, cuda::thread_scope_device> counter(counters[blockIdx.x]);
    last = counter.fetch_add(1, cuda::memory_order_acq_rel) == kParts - 1;
  }
  __syncthreads();
  if (last) add_tile_parts(args, parts);
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> parts(outputs(args) * kParts, stream);
  const Scratch<unsigned> counters(tiles(args), stream);
  if (!parts || !counters) return false;
  counters.zero();
  gemv<<<tile_grid(args), kThreads, 0, stream>>>(args, parts.get(), counters.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
