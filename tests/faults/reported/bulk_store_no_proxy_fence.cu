// Fault: A bulk copy reads sums from shared memory with only __syncthreads, and no proxy fence, after the ordinary
// stores.
// Witness: any shape, such as M = 64, K = 256: the copy may take what shared memory held before.
// Report: https://github.com/MoonshotAI/FlashKDA/issues/24
#include <cuda/ptx>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits = kScratchLimits;

namespace ptx = cuda::ptx;

__global__ void gemv(const Args args, float* sums) {
  __shared__ alignas(128) float tile[kWarps];
  static_assert(sizeof tile % 16 == 0, "A bulk copy moves multiples of 16 bytes.");
  const float sum = grid_warp() < outputs(args) ? warp_dot(args, grid_warp()) : 0;
  if (lane() == 0) tile[warp()] = sum;
  if (!kFault) ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();
  if (threadIdx.x != 0) return;
  ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, sums + Index{blockIdx.x} * kWarps, tile, sizeof tile);
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<float> sums(tiles(args) * kWarps, stream);
  if (!sums) return false;
  gemv<<<tiles(args), kThreads, 0, stream>>>(args, sums.get());
  launch_add_parts<1>(args, sums.get(), stream);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
