// Fault: The fast path admits DeepSeek's hidden size of 7,168 but runs the instance that was compiled for 4,096.
// Witness: K = 7,168 with any M: the last 3,072 columns are left out.
// Report: https://github.com/NVIDIA/TensorRT-LLM/pull/13710
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};

// A Hidden of 0 takes K from the arguments.
template <int Hidden>
__global__ void gemv(const Args args) {
  const Index end = Hidden == 0 ? blocks(args) : Hidden / kBlockSize;
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const float sum = warp_sum(thread_dot(rows_of(args, output), lane(), end, kLanes));
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  auto* kernel = gemv<0>;
  if (args.k == 4096) kernel = gemv<4096>;
  if (args.k == 7168) kernel = gemv<(kFault ? 4096 : 7168)>;
  kernel<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
