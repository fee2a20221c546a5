// Fault: The accumulators are zeroed on the default stream, so the zeroing is neither ordered with the caller's stream
// nor captured.
// Witness: capture a call on a non-blocking stream and replay it twice: the second replay doubles every output.
// Report: https://github.com/NVIDIA/cutlass/pull/214
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kStaticLimits;
constexpr int kHalves = 2;  // Two terms give the same sum in either order.

__global__ void accumulate(const Args args, float* sums) {
  for (Index slot = grid_warp(); slot < outputs(args) * kHalves; slot += grid_warps()) {
    const float sum = warp_dot(args, slot / kHalves, slot % kHalves, kHalves);
    if (lane() == 0) atomicAdd(&sums[slot / kHalves], sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  static float* sums = nullptr;
  if (sums == nullptr) sums = allocate_lasting<float>(kStaticOutputs);
  if (sums == nullptr) return false;
  cudaMemsetAsync(sums, 0, outputs(args) * sizeof(float), kFault ? nullptr : stream);
  accumulate<<<grid_for(outputs(args) * kHalves, kWarps), kThreads, 0, stream>>>(args, sums);
  launch_add_parts<1>(args, sums, stream);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
