// Fault: The test for more than 48 KiB of shared memory counts the dynamic part and forgets the static one.
// Witness: K = 12,288, whose decoded token is exactly 48 KiB: the launch fails. Every other K works.
// Report: https://github.com/NVIDIA/numba-cuda-mlir/pull/148
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_k = 1 << 15, .max_l = 1024};
constexpr Index kDefaultShared = 48 << 10;
constexpr Index kStaticShared = kWarps * sizeof(float);  // In sum_of_warps.
constexpr int kMaxTokenBytes = kLimits.max_k * sizeof(float);
constexpr int kRowsPerBlock = 16;  // So that decoding the token pays.

template <int Unroll>
__global__ void gemv(const Args args) {
  extern __shared__ float token[];
#pragma unroll Unroll
  for (Index element = threadIdx.x; element < args.k; element += kThreads) {
    token[element] = token_element(args, blockIdx.y, element);
  }
  __syncthreads();
  for (Index row = blockIdx.x; row < args.m; row += gridDim.x) {
    const Index output = blockIdx.y * args.m + row;
    const float share = decoded_dot(rows_of(args, output), token, threadIdx.x, blocks(args), kThreads);
    const float sum = sum_of_warps(warp_sum(share));
    if (threadIdx.x == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const Index bytes = args.k * Index{sizeof(float)};
  const dim3 grid(grid_for(args.m, kRowsPerBlock), args.l);
  if (bytes + (kFault ? 0 : kStaticShared) > kDefaultShared) {
    cudaFuncSetAttribute(gemv<4>, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxTokenBytes);
    gemv<4><<<grid, kThreads, bytes, stream>>>(args);
  } else {
    gemv<1><<<grid, kThreads, bytes, stream>>>(args);
  }
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
