// Fault: Batches times tokens go into gridDim.z, which ends at 65,535, although each alone is below that.
// Witness: L = 8,192, N = 8, M = 1, K = 16: the launch fails.
// Report: https://github.com/vllm-project/vllm-gguf-plugin/pull/125
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_l = 1 << 14, .max_n = 8};
constexpr Index kMaxGridZ = 65535;

__global__ void gemv(const Args args, Index first_vector) {
  if (grid_warp() < args.m) compute_output(args, (first_vector + blockIdx.z) * args.m + grid_warp());
}

bool launch(const Args& args, cudaStream_t stream) {
  const Index vectors = args.l * args.n;
  const Index chunk = kFault ? vectors : kMaxGridZ;
  for (Index first = 0; first < vectors; first += chunk) {
    const dim3 grid(ceil_div(args.m, kWarps), 1, lesser(chunk, vectors - first));
    gemv<<<grid, kThreads, 0, stream>>>(args, first);
  }
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
