// Fault: Parts are handed from block to block through a device-wide counter, but the fences around it have block scope.
// Witness: any shape, such as M = 64, K = 256: the count may be seen before the parts.
// Report: https://github.com/JuliaGPU/AcceleratedKernels.jl/pull/98
#include <cuda/atomic>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;
constexpr cuda::thread_scope kFenceScope = kFault ? cuda::thread_scope_block : cuda::thread_scope_device;

__global__ void gemv(const Args args, float* parts, unsigned* counters) {
  __shared__ bool last;
  write_tile_part(args, parts);
  __syncthreads();
  if (threadIdx.x == 0) {
    const cuda::atomic_ref<unsigned, cuda::thread_scope_device> counter(counters[blockIdx.x]);
    cuda::atomic_thread_fence(cuda::memory_order_release, kFenceScope);
    last = counter.fetch_add(1, cuda::memory_order_relaxed) == kParts - 1;
    cuda::atomic_thread_fence(cuda::memory_order_acquire, kFenceScope);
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
