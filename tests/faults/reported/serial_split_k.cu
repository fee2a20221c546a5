// Sound: The parts of K are added in turn, and each block waits for its turn with a release and acquire on
// cuda::atomic_ref.
// Work is handed out by ticket and not by blockIdx, so a block waits only for blocks that have started.
#include <cuda/atomic>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kOverlapLimits;

__global__ void gemv(const Args args, float* sums, unsigned* turns, unsigned* tickets) {
  __shared__ unsigned ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1);
  __syncthreads();
  const unsigned part = ticket % kParts;
  const Index tile = ticket / kParts;
  const Index output = tile * kWarps + warp();
  float sum = output < outputs(args) ? warp_dot(args, output, part, kParts) : 0;
  const cuda::atomic_ref<unsigned, cuda::thread_scope_device> turn(turns[tile]);
  while (threadIdx.x == 0 && turn.load(cuda::memory_order_acquire) != part) __nanosleep(32);
  __syncthreads();
  if (lane() == 0 && output < outputs(args)) {
    if (part > 0) sum += sums[output];
    if (part < kParts - 1) {
      sums[output] = sum;
    } else {
      store(args, output, sum);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) turn.store(part + 1, cuda::memory_order_release);
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> sums(outputs(args), stream);
  const Scratch<unsigned> counters(1 + tiles(args), stream);
  if (!sums || !counters) return false;
  counters.zero();
  gemv<<<tiles(args) * kParts, kThreads, 0, stream>>>(args, sums.get(), counters.get() + 1, counters.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
