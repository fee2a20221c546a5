// Whole bands of aligned rows are double-buffered with cp.async. The other rows run beside them on a side stream.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>
#include <map>

namespace {

using Args = fp4check_gemv_args;

constexpr int kBand = 8;
constexpr int kPieces = 8;  // Of 16 bytes, in a row of a buffer.
constexpr int kThreads = kBand * kPieces;
constexpr int kStep = kPieces * 32;  // Elements in a row of a buffer.

__constant__ signed char kTwice[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

__device__ unsigned char* row_start(const fp4check_tensor& t, int64_t i, int64_t n) {
  return static_cast<unsigned char*>(t.data) + i * t.row_stride + n * t.batch_stride;
}

__device__ int twice_at(const fp4check_tensor& t, int64_t i, int j, int64_t n) {
  const int byte = row_start(t, i, n)[(j >> 1) * t.col_stride];
  return kTwice[j & 1 ? byte >> 4 : byte & 15];
}

// Halved, to undo the doubling in kTwice.
__device__ float half_scale(const fp4check_tensor& t, int64_t i, int j, int64_t n, int64_t k) {
  const int64_t s = j >> 4, across = (k + 63) >> 6;
  int64_t at = i * t.row_stride + s * t.col_stride;
  if (t.layout == FP4CHECK_SWIZZLE_128X4) {
    at = ((i >> 7) * across + (s >> 2)) << 9 | (i & 31) << 4 | (i & 96) >> 3 | (s & 3);
  } else if (t.layout == FP4CHECK_SWIZZLE_8X4) {
    at = ((i >> 3) * across + (s >> 2)) << 5 | (i & 7) << 2 | (s & 3);
  }
  return 0.5f * __half2float(__nv_cvt_fp8_to_halfraw(row_start(t, 0, n)[at], __NV_E4M3));
}

// All 32 lanes call this, and each group of `width` holds one output.
__device__ void finish(const Args& p, int64_t i, int64_t n, float sum, int width) {
  for (int d = width / 2; d; d /= 2) sum += __shfl_xor_sync(0xFFFFFFFF, sum, d);
  if (threadIdx.x % width) return;
  void* c = row_start(p.c, i, n);
  switch (p.c.type) {
    case FP4CHECK_F32: *static_cast<float*>(c) = sum * p.alpha; break;
    case FP4CHECK_F16: *static_cast<__half*>(c) = __float2half(sum * p.alpha); break;
    default: *static_cast<__nv_bfloat16*>(c) = __float2bfloat16(sum * p.alpha);
  }
}

// Reads `bytes` bytes, 16 at most, and fills the rest of the piece with zeros.
__device__ void copy_piece(uint4* to, const void* from, int bytes) {
  const unsigned address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(__cvta_generic_to_global(from)),
               "r"(bytes)
               : "memory");
}

__global__ void banded(const Args p) {
  __shared__ uint4 a_buffer[2][kPieces][kBand];
  __shared__ int b_buffer[kStep];
  const int k = p.k, row_bytes = (k + 1) / 2, steps = (k + kStep - 1) / kStep;
  const int row = threadIdx.x / kPieces, piece = threadIdx.x % kPieces;
  const int load_row = threadIdx.x % kBand, load_piece = threadIdx.x / kBand;
  const int64_t top = int64_t{blockIdx.x} * kBand;
  for (int64_t n = blockIdx.y; n < p.l; n += gridDim.y) {
    const unsigned char* source = row_start(p.a, top + load_row, n);
    const auto prefetch = [&](int step) {
      const int at = (step * kPieces + load_piece) * 16;
      if (at < row_bytes) copy_piece(&a_buffer[step & 1][load_piece][load_row], source + at, min(16, row_bytes - at));
      asm volatile("cp.async.commit_group;" ::: "memory");
    };
    prefetch(0);
    float sum = 0;
    for (int step = 0; step < steps; ++step) {
      prefetch(step + 1);  // Past the end it commits an empty group, which keeps the count below right.
      for (int e = threadIdx.x; e < kStep; e += kThreads) {
        b_buffer[e] = step * kStep + e < k ? twice_at(p.b, 0, step * kStep + e, n) : 0;
      }
      asm volatile("cp.async.wait_group 1;" ::: "memory");
      __syncthreads();
      for (int group = 0; group < 2; ++group) {
        const int e = piece * 32 + group * 16, j = step * kStep + e;
        if (j >= k) break;
        const uint4 v = a_buffer[step & 1][piece][row];
        const unsigned words[4] = {v.x, v.y, v.z, v.w};
        int dot = 0;
        for (int i = 0; i < 16; ++i) dot += kTwice[words[2 * group + i / 8] >> (i % 8 * 4) & 15] * b_buffer[e + i];
        sum += dot * half_scale(p.sfa, top + row, j, n, k) * half_scale(p.sfb, 0, j, n, k);
      }
      __syncthreads();
    }
    finish(p, top + row, n, sum, kPieces);
  }
}

__global__ void leftovers(const Args p, const int64_t first_row) {
  const int64_t i = first_row + blockIdx.x;
  for (int64_t n = blockIdx.y; n < p.l; n += gridDim.y) {
    float sum = 0;
    for (int j = threadIdx.x * 16; j < p.k; j += 32 * 16) {
      int dot = 0;
      for (int e = j; e < j + 16 && e < p.k; ++e) dot += twice_at(p.a, i, e, n) * twice_at(p.b, 0, e, n);
      sum += dot * half_scale(p.sfa, i, j, n, p.k) * half_scale(p.sfb, 0, j, n, p.k);
    }
    finish(p, i, n, sum, 32);
  }
}

struct Side {
  cudaStream_t stream;
  cudaEvent_t fork, join;
};

// Kept for each thread and device, since a stream cannot be shared between captures.
const Side* get_side() {
  thread_local std::map<int, Side> sides;
  int device = 0;
  if (cudaGetDevice(&device)) return nullptr;
  if (const auto found = sides.find(device); found != sides.end()) return &found->second;
  Side side{};
  if (cudaStreamCreateWithFlags(&side.stream, cudaStreamNonBlocking) ||
      cudaEventCreateWithFlags(&side.fork, cudaEventDisableTiming) ||
      cudaEventCreateWithFlags(&side.join, cudaEventDisableTiming)) {
    return nullptr;
  }
  return &(sides[device] = side);
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!args || args->size < sizeof *args || args->m < 1 || args->k < 1 || args->l < 1) return FP4CHECK_REFUSED;
  const Args& p = *args;
  const auto stream = static_cast<cudaStream_t>(p.stream);
  const bool aligned = (reinterpret_cast<uintptr_t>(p.a.data) | p.a.row_stride | p.a.batch_stride) % 16 == 0;
  const int64_t bands = aligned && p.a.col_stride == 1 ? p.m / kBand : 0, rest = p.m - bands * kBand;
  const unsigned depth = std::min<int64_t>(p.l, 32768);
  const Side* side = get_side();
  if (!side) return FP4CHECK_ERROR;
  if (rest) {
    if (cudaEventRecord(side->fork, stream) || cudaStreamWaitEvent(side->stream, side->fork)) return FP4CHECK_ERROR;
    leftovers<<<dim3(rest, depth), 32, 0, side->stream>>>(p, bands * kBand);
    if (cudaEventRecord(side->join, side->stream)) return FP4CHECK_ERROR;
  }
  if (bands) banded<<<dim3(bands, depth), kThreads, 0, stream>>>(p);
  if (rest && cudaStreamWaitEvent(stream, side->join)) return FP4CHECK_ERROR;
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
