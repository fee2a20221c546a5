// Fault: The workspace is freed on the stream that allocated it before that stream has waited for the side stream that
// uses it.
// Witness: any shape, such as M = 64, K = 256: the pool may reuse or unmap the memory while the kernels run.
// Report: https://github.com/NVlabs/cuda-oxide/issues/619
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;

bool launch(const Args& args, cudaStream_t stream) {
  Scratch<float> parts(outputs(args) * kParts, stream);
  if (!parts) return false;
  const SideStream& side = fork_from(stream);
  launch_split_k(args, parts.get(), side.stream);
  if (kFault) parts.free();
  join(side, stream);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
