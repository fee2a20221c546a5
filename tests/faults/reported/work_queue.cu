// Sound: Persistent warps take outputs from a 64-bit counter that each call allocates and zeroes in stream order.
// Which warp computes an output varies from run to run, but its value does not.
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_n = 16, .overlap = true};

using Counter = unsigned long long;

__global__ void gemv(const Args args, Counter* next) {
  while (true) {
    const Counter taken = lane() == 0 ? atomicAdd(next, 1) : 0;
    const auto output = static_cast<Index>(__shfl_sync(kAllLanes, taken, 0));
    if (output >= outputs(args)) return;
    compute_output(args, output);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<Counter> next(1, stream);
  if (!next) return false;
  next.zero();
  gemv<<<grid_for(outputs(args), 4 * kWarps), kThreads, 0, stream>>>(args, next.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
