// Sound: A kernel triggers its dependent before writing anything, and the dependent reads weights before it waits.
// The wait covers the whole first kernel wherever the trigger is. The weights are safe to read early because the first
// kernel is an ordinary launch and does not write them.
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_k = 1 << 17, .max_l = 64, .overlap = true};

__global__ void decode(const Args args, float* tokens) {
  cudaTriggerProgrammaticLaunchCompletion();
  for (Index i = grid_thread(); i < args.l * args.k; i += grid_threads()) {
    tokens[i] = token_element(args, i / args.k, i % args.k);
  }
}

__global__ void gemv(const Args args, const float* tokens) {
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const Rows rows = rows_of(args, output);
    // Each of the first lanes takes one weight of block 0 ahead of time.
    const bool early = lane() < kBlockSize;
    const float weight = early ? value_at(rows.a, lane()) * decode_scale(rows.sfa[0]) : 0;
    cudaGridDependencySynchronize();
    const float* token = tokens + output / args.m * args.k;
    const float head = warp_sum(early ? weight * token[lane()] : 0);
    const float rest = warp_sum(decoded_dot(rows, token, 1 + lane(), blocks(args), kLanes));
    if (lane() == 0) store(args, output, head + rest);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> tokens(args.l * args.k, stream);
  if (!tokens) return false;
  decode<<<grid_for(args.l * args.k, kThreads), kThreads, 0, stream>>>(args, tokens.get());
  launch_dependent(gemv, grid_for(outputs(args), kWarps), stream, args, tokens.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
