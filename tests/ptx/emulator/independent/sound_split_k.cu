// K is split over blocks, which add into a workspace. The last block of a band to finish writes its outputs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace {

constexpr int kBytesPerGroup = 8;  // threadIdx.x
constexpr int kGroupsPerStep = 4;  // threadIdx.y
constexpr int kBandRows = 4;       // threadIdx.z, so a warp is a row
constexpr int kGroupsPerSplit = 32;
constexpr int kMaxSplits = 8;

struct Workspace {
  float* sums;
  unsigned* tickets;
};

__host__ __device__ constexpr int64_t ceil_div(int64_t x, int64_t y) { return (x + y - 1) / y; }

__device__ unsigned read_byte(const fp4check_tensor& t, int64_t row, int64_t col, int64_t batch) {
  return static_cast<const uint8_t*>(t.data)[row * t.row_stride + col * t.col_stride + batch * t.batch_stride];
}

__device__ float read_scale(const fp4check_tensor& t, int64_t row, int group, int64_t batch, int groups) {
  __nv_fp8_e4m3 scale;
  if (t.layout == FP4CHECK_LINEAR) {
    scale.__x = read_byte(t, row, group, batch);
  } else {
    const int height = t.layout == FP4CHECK_SWIZZLE_8X4 ? 8 : 128;
    const int inner = row % height;
    const int slot = height == 8 ? inner : inner % 32 * 4 + inner / 32;
    const int64_t tile = row / height * ceil_div(groups, 4) + group / 4;
    scale.__x = static_cast<const uint8_t*>(t.data)[batch * t.batch_stride + (tile * height + slot) * 4 + group % 4];
  }
  return static_cast<float>(scale);
}

__device__ void write_output(const fp4check_tensor& c, int64_t row, int64_t batch, float value) {
  std::byte* address = static_cast<std::byte*>(c.data) + row * c.row_stride + batch * c.batch_stride;
  if (c.type == FP4CHECK_F16) {
    *reinterpret_cast<__half*>(address) = __float2half_rn(value);
  } else if (c.type == FP4CHECK_BF16) {
    *reinterpret_cast<__nv_bfloat16*>(address) = __float2bfloat16_rn(value);
  } else {
    *reinterpret_cast<float*>(address) = value;
  }
}

__global__ void split_k(fp4check_gemv_args args, Workspace work) {
  __shared__ float values[16];
  __shared__ float tree[kBandRows][32];
  __shared__ bool is_last;
  const int lane = threadIdx.y * kBytesPerGroup + threadIdx.x, warp = threadIdx.z, thread = warp * 32 + lane;
  if (thread < 16) {
    const int exponent = thread >> 1 & 3, mantissa = thread & 1;
    const float size = exponent == 0 ? 0.5f * mantissa : 0.25f * ((2 + mantissa) << exponent);
    values[thread] = thread < 8 ? size : -size;
  }
  __syncthreads();

  const int groups = ceil_div(args.k, 16), share = ceil_div(groups, gridDim.y);
  const int begin = blockIdx.y * share, end = min(groups, begin + share);
  const int64_t top = int64_t{blockIdx.x} * kBandRows, row = top + warp;
  for (int64_t batch = blockIdx.z; batch < args.l; batch += gridDim.z) {
    float* sums = work.sums + batch * args.m;
    if (row < args.m) {
      float sum = 0;
      for (int group = begin + threadIdx.y; group < end; group += kGroupsPerStep) {
        const int col = group * kBytesPerGroup + threadIdx.x;
        if (2 * col >= args.k) break;
        const unsigned x = read_byte(args.a, row, col, batch), y = read_byte(args.b, 0, col, batch);
        float dot = values[x & 15] * values[y & 15];
        if (2 * col + 1 < args.k) dot += values[x >> 4] * values[y >> 4];
        sum += dot * read_scale(args.sfa, row, group, batch, groups) * read_scale(args.sfb, 0, group, batch, groups);
      }
      tree[warp][lane] = sum;
      for (int half = 16; half > 0; half /= 2) {
        __syncwarp();
        if (lane < half) tree[warp][lane] += tree[warp][lane + half];
      }
      if (lane == 0) atomicAdd(&sums[row], tree[warp][0]);
    }
    __threadfence();
    __syncthreads();
    if (thread == 0) {
      // The fences order the whole block's sums before the ticket, and the ticket before the reads below.
      __threadfence();
      is_last = atomicAdd(&work.tickets[batch * gridDim.x + blockIdx.x], 1u) == gridDim.y - 1;
      __threadfence();
    }
    __syncthreads();
    if (is_last && thread < kBandRows && top + thread < args.m) {
      write_output(args.c, top + thread, batch, args.alpha * __ldcg(&sums[top + thread]));
    }
  }
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (args == nullptr || args->size < sizeof *args) return FP4CHECK_REFUSED;
  if (args->m < 1 || args->k < 1 || args->l < 1) return FP4CHECK_REFUSED;
  const auto stream = static_cast<cudaStream_t>(args->stream);
  const int64_t bands = ceil_div(args->m, kBandRows), outputs = args->m * args->l;
  const int64_t splits = std::min<int64_t>(ceil_div(args->k, 16 * kGroupsPerSplit), kMaxSplits);
  const size_t bytes = outputs * sizeof(float) + bands * args->l * sizeof(unsigned);

  Workspace work{};
  if (cudaMallocAsync(&work.sums, bytes, stream) != cudaSuccess) return FP4CHECK_ERROR;
  work.tickets = reinterpret_cast<unsigned*>(work.sums + outputs);
  bool ok = cudaMemsetAsync(work.sums, 0, bytes, stream) == cudaSuccess;
  if (ok) {
    const dim3 grid(bands, splits, std::min<int64_t>(args->l, 4096));
    split_k<<<grid, dim3(kBytesPerGroup, kGroupsPerStep, kBandRows), 0, stream>>>(*args, work);
    ok = cudaGetLastError() == cudaSuccess;
  }
  ok &= cudaFreeAsync(work.sums, stream) == cudaSuccess;
  return ok ? FP4CHECK_OK : FP4CHECK_ERROR;
}
