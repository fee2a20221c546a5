// Fault: The last block of a split-K tile reads the others' parts with no fence after its atomic, so it acquires
// nothing.
// Witness: any shape, such as M = 64, K = 256: a part may be read stale.
// Report: https://github.com/pytorch/pytorch/pull/128455
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;

__global__ void gemv(const Args args, float* parts, unsigned* counters) {
  __shared__ bool last;
  write_tile_part(args, parts);
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicAdd(&counters[blockIdx.x], 1) == kParts - 1;
    if (!kFault) __threadfence();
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
