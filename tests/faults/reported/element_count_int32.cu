// Fault: The number of weights in all batches is cut to an int, and the number of rows is derived from it.
// Witness: M = 4,096, K = 4,096, L = 128, which is 1 GiB of weights: the count is negative and nothing is written.
// Report: https://github.com/amd/Quark/pull/43
#include <type_traits>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};

using Count = std::conditional_t<kFault, std::int32_t, Index>;

__global__ void gemv(const Args args, Count elements) {
  const Index rows = elements / args.k;
  for (Index output = grid_warp(); output < rows; output += grid_warps()) compute_output(args, output);
}

bool launch(const Args& args, cudaStream_t stream) {
  const auto elements = static_cast<Count>(args.l * args.m * args.k);
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args, elements);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
