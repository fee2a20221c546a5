// Fault: A bulk copy refills a tile of shared memory with no proxy fence after the ordinary loads of its old contents.
// Witness: K > 2,048, such as M = 8, K = 8,192: a load may see the next tile.
// Report: https://github.com/NVIDIA/TransformerEngine/pull/2695
#include <cuda/ptx>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.k_multiple = 32, .alignment = 16};

namespace ptx = cuda::ptx;

__global__ void gemv(const Args args) {
  __shared__ alignas(128) std::uint8_t tile[kThreads * kBlockBytes];
  __shared__ std::uint64_t filled;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&filled, 1);
    ptx::fence_proxy_async(ptx::space_shared);  // The copy engine has to see the barrier initialised.
  }
  __syncthreads();
  std::uint32_t parity = 0;
  for (Index output = blockIdx.x; output < outputs(args); output += gridDim.x) {
    const Rows rows = rows_of(args, output);
    float sum = 0;
    for (Index first = 0; first < blocks(args); first += kThreads) {
      if (threadIdx.x == 0) {
        const auto bytes = static_cast<std::uint32_t>(lesser(kThreads, blocks(args) - first) * kBlockBytes);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &filled, bytes);
        ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, rows.a + first * kBlockBytes, bytes, &filled);
      }
      while (!ptx::mbarrier_try_wait_parity(&filled, parity)) {
      }
      parity ^= 1;
      const Index block = first + threadIdx.x;
      if (block < blocks(args)) {
        sum += block_scale(rows, block) * block_dot(tile + threadIdx.x * kBlockBytes, rows.b + block * kBlockBytes);
      }
      if (!kFault) ptx::fence_proxy_async(ptx::space_shared);
      __syncthreads();
    }
    sum = sum_of_warps(warp_sum(sum));
    if (threadIdx.x == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<grid_for(outputs(args), 1), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
