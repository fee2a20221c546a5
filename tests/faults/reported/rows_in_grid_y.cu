// Fault: Tiles of four rows are counted in gridDim.y, which ends at 65,535.
// Witness: M = 262,144, K = 16: the launch fails.
// Report: https://github.com/ml-explore/mlx/issues/2267
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};
constexpr Index kMaxGridY = 65535;

__global__ void gemv(const Args args) {
  for (Index row = Index{blockIdx.y} * kWarps + warp(); row < args.m; row += Index{gridDim.y} * kWarps) {
    compute_output(args, blockIdx.x * args.m + row);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const Index row_tiles = ceil_div(args.m, kWarps);
  const dim3 grid(args.l, kFault ? row_tiles : lesser(row_tiles, kMaxGridY));
  gemv<<<grid, kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
