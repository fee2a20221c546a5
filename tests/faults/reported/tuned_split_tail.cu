// Fault: A path for tuned layer shapes divides the tiles of K among four warps and drops the remainder.
// Witness: M = 4,096, K = 11,008, the down projection of Llama 2 7B: 3 of its 43 tiles are left out. The other tuned
// shapes divide evenly.
// Report: https://github.com/NVIDIA/TensorRT-LLM/pull/13833
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};
constexpr int kTileBlocks = 256 / kBlockSize;
constexpr Index kTunedShapes[][2] = {{4096, 4096}, {4096, 11008}, {4096, 14336}, {8192, 28672}};

__global__ void tuned(const Args args) {
  const Index k_tiles = blocks(args) / kTileBlocks;
  const Index share = (kFault ? k_tiles / kWarps : ceil_div(k_tiles, kWarps)) * kTileBlocks;
  const Index first = warp() * share;
  const Index end = lesser(first + share, blocks(args));
  for (Index output = blockIdx.x; output < outputs(args); output += gridDim.x) {
    const float sum = sum_of_warps(warp_sum(thread_dot(rows_of(args, output), first + lane(), end, kLanes)));
    if (threadIdx.x == 0) store(args, output, sum);
  }
}

__global__ void general(const Args args) {
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) compute_output(args, output);
}

bool launch(const Args& args, cudaStream_t stream) {
  for (const auto& [m, k] : kTunedShapes) {
    if (args.m != m || args.k != k) continue;
    tuned<<<grid_for(outputs(args), 1), kThreads, 0, stream>>>(args);
    return true;
  }
  general<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
