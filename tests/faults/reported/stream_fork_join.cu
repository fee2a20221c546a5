// Sound: Even and odd outputs are computed at the same time on the caller's stream and on a side stream.
// Events order the side stream on both ends. Neighbouring 16-bit outputs share a word but no byte.
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_n = 4, .overlap = true};

__global__ void gemv(const Args args, int parity) {
  for (Index output = 2 * grid_warp() + parity; output < outputs(args); output += 2 * grid_warps()) {
    compute_output(args, output);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const unsigned grid = grid_for(outputs(args), 2 * kWarps);
  const SideStream& side = fork_from(stream);
  gemv<<<grid, kThreads, 0, stream>>>(args, 0);
  gemv<<<grid, kThreads, 0, side.stream>>>(args, 1);
  join(side, stream);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
