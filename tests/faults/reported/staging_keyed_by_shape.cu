// Fault: Split-K workspaces are cached by size and not by stream, so calls of one shape that overlap share one.
// Witness: two calls with the same M and L and different data, at the same time on two streams.
// Report: https://github.com/flashinfer-ai/flashinfer/pull/4476
#include <bit>
#include <mutex>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kOverlapLimits;

float* cached_workspace(Index count) {
  static std::mutex mutex;
  static std::map<Index, float*> cache;
  const Index size = std::bit_ceil(static_cast<std::uint64_t>(count));  // Few sizes, so that the cache stays small.
  const std::scoped_lock lock(mutex);
  float*& workspace = cache[size];
  if (workspace == nullptr) workspace = allocate_lasting<float>(size);
  return workspace;
}

bool launch(const Args& args, cudaStream_t stream) {
  const Index count = outputs(args) * kParts;
  std::optional<Scratch<float>> own;
  float* parts = kFault ? cached_workspace(count) : own.emplace(count, stream).get();
  if (parts == nullptr) return false;
  launch_split_k(args, parts, stream);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
