// Fault: The byte offset of a row of weights within its batch is held in an int.
// Witness: M = 262,145, K = 16,384: the last row starts at 2^31 and is read from 2 GiB before the tensor.
// Report: https://github.com/vllm-project/vllm/issues/53390
#include <type_traits>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};

using Offset = std::conditional_t<kFault, std::int32_t, Index>;

__global__ void gemv(const Args args) {
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const auto offset = static_cast<Offset>(output % args.m * args.a.row_stride);
    Rows rows = rows_of(args, output);
    rows.a = row_of(args.a, 0, output / args.m) + offset;
    const float sum = warp_sum(thread_dot(rows, lane(), blocks(args), kLanes));
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
