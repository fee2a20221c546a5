// Fault: The grid of a cooperative launch grows with the outputs, past the number of blocks that can be resident.
// Witness: M = 131,072, K = 16: 8,192 blocks, where 132 multiprocessors hold at most 2,112. The launch fails.
// Report: https://github.com/cupy/cupy/pull/3894
#include <cooperative_groups.h>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;
constexpr int kOutputsPerBlock = 16;

__global__ void gemv(const Args args, float* parts) {
  write_parts(args, parts);
  cooperative_groups::this_grid().sync();
  add_parts(args, parts, grid_thread(), outputs(args), grid_threads());
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> scratch(outputs(args) * kParts, stream);
  if (!scratch) return false;
  const Index wanted = ceil_div(outputs(args), kOutputsPerBlock);
  const dim3 grid(kFault ? wanted : lesser(wanted, resident_blocks(gemv)));
  Args copy = args;
  float* parts = scratch.get();
  void* parameters[] = {&copy, static_cast<void*>(&parts)};
  return cudaLaunchCooperativeKernel(gemv, grid, kThreads, parameters, 0, stream) == cudaSuccess;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
