// Fault: A dependent launch loads the first part of each sum before it waits for the kernel that writes the parts.
// Witness: any shape, such as M = 64, K = 256: the trigger does not make the writes visible, only the wait does.
// Report: https://github.com/NVIDIA/cccl/pull/5456
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;

__global__ void produce(const Args args, float* parts) {
  write_parts(args, parts);
  cudaTriggerProgrammaticLaunchCompletion();
}

__global__ void reduce(const Args args, const float* parts) {
  const Index output = grid_thread();
  const bool active = output < outputs(args);
  if (!kFault) cudaGridDependencySynchronize();
  float sum = active ? parts[output * kParts] : 0;
  if (kFault) cudaGridDependencySynchronize();
  if (!active) return;
  for (int part = 1; part < kParts; ++part) sum += parts[output * kParts + part];
  store(args, output, sum);
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> parts(outputs(args) * kParts, stream);
  if (!parts) return false;
  produce<<<grid_for(outputs(args) * kParts, kWarps), kThreads, 0, stream>>>(args, parts.get());
  launch_dependent(reduce, ceil_div(outputs(args), kThreads), stream, args, parts.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
