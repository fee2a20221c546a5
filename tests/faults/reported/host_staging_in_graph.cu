// Fault: The arguments are copied to the device from one host buffer, which a graph reads again at every replay.
// Witness: capture a call, make another call with other tensors, then replay the graph: it runs on the later call's
// tensors.
// Report: https://github.com/microsoft/onnxruntime/pull/32121
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};

// A kernel's parameters are copied into the graph, where a copy node keeps only the address of its source.
__global__ void upload(const Args args, Args* problem) { *problem = args; }

__global__ void gemv(const Args* problem) {
  const Args args = *problem;
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) compute_output(args, output);
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<Args> problem(1, stream);
  if (!problem) return false;
  if (kFault) {
    static Args staging;
    staging = args;
    cudaMemcpyAsync(problem.get(), &staging, sizeof staging, cudaMemcpyHostToDevice, stream);
  } else {
    upload<<<1, 1, 0, stream>>>(args, problem.get());
  }
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(problem.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
