// Fault: Each call has its own parts, but all calls count their blocks on one static array of counters.
// Witness: two calls of any shapes at the same time on two streams: a block takes the other call's arrivals for its
// own.
// Report: https://github.com/ROCm/aiter/pull/3288
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_m = kStaticLimits.max_m, .max_l = kStaticLimits.max_l, .overlap = true};

__device__ unsigned static_counters[kStaticOutputs / kWarps];

__global__ void gemv(const Args args, float* parts, unsigned* own_counters) {
  unsigned* counter = (own_counters == nullptr ? static_counters : own_counters) + blockIdx.x;
  write_tile_part(args, parts);
  // atomicInc wraps to zero, which readies the counter for the next call.
  if (arrive([counter] { return atomicInc(counter, kParts - 1) == kParts - 1; })) add_tile_parts(args, parts);
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> parts(outputs(args) * kParts, stream);
  if (!parts) return false;
  std::optional<Scratch<unsigned>> counters;
  if (!kFault) {
    if (!counters.emplace(tiles(args), stream)) return false;
    counters->zero();
  }
  gemv<<<tile_grid(args), kThreads, 0, stream>>>(args, parts.get(), counters ? counters->get() : nullptr);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
