// Sound: Static parts and counters serve every call and replay, since atomicInc leaves each counter at zero.
// The contract does not promise that calls may overlap.
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kStaticLimits;

__device__ float parts[kStaticOutputs * kParts];
__device__ unsigned counters[kStaticOutputs / kWarps];

__global__ void gemv(const Args args) {
  write_tile_part(args, parts);
  if (arrive([] { return atomicInc(&counters[blockIdx.x], kParts - 1) == kParts - 1; })) add_tile_parts(args, parts);
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<tile_grid(args), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
