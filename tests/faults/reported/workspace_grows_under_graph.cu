// Fault: A workspace that has to grow is freed, although a captured graph still holds its address.
// Witness: capture a call with M = 64, make a plain call with more outputs than any before, then replay the graph.
// Report: https://github.com/flashinfer-ai/flashinfer/issues/4398
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;

float* workspace = nullptr;
Index capacity = 0;

bool launch(const Args& args, cudaStream_t stream) {
  const Index needed = outputs(args) * kParts;
  if (needed > capacity) {
    // The mended form keeps every old workspace. Doubling bounds them all by the size of the newest.
    if (kFault && workspace != nullptr && !is_capturing(stream)) {
      cudaDeviceSynchronize();
      cudaFree(workspace);
    }
    const Index grown = std::max(needed, 2 * capacity);
    workspace = allocate_lasting<float>(grown);
    capacity = workspace == nullptr ? 0 : grown;
    if (workspace == nullptr) return false;
  }
  launch_split_k(args, workspace, stream);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
