// Warp-specialised, for sm_90 and later: one warp fills a ring with bulk copies and four warps drain it.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>

namespace {

constexpr int kRows = 16;
constexpr int kSlices = 8;
constexpr int kConsumers = kRows * kSlices;
constexpr int kStages = 3;
constexpr int kChunkBytes = 1024;
constexpr int kPitch = kChunkBytes + 16;  // Spreads the rows over the banks.

struct Shared {
  alignas(16) uint8_t ring[kStages][kRows + 1][kPitch];  // The last row of a stage is the vector.
  uint64_t full[kStages], empty[kStages];
  float partial[kSlices][kRows];
};

__device__ uint32_t shared_address(const void* p) { return static_cast<uint32_t>(__cvta_generic_to_shared(p)); }

__device__ void mbar_init(uint64_t* bar, int count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(bar)), "r"(count) : "memory");
}

__device__ void mbar_arrive(uint64_t* bar) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(bar)) : "memory");
}

__device__ void mbar_expect(uint64_t* bar, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(bar)), "r"(bytes)
               : "memory");
}

__device__ void mbar_wait(uint64_t* bar, uint32_t parity) {
  for (uint32_t done = 0; !done;) {  // NOLINT(bugprone-infinite-loop): the assembly sets it.
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(shared_address(bar)), "r"(parity)
                 : "memory");
  }
}

__device__ void bulk_copy(void* to, const void* from, int bytes, uint64_t* bar) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(to)),
               "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(shared_address(bar))
               : "memory");
}

__device__ void sync_consumers() { asm volatile("barrier.sync 1, %0;" ::"n"(kConsumers) : "memory"); }

// With its fields moved into those of an fp16, a code differs from its value by the exponent bias alone.
__device__ float e2m1(uint32_t v) { return __half2float(__ushort_as_half((v & 7) << 9 | (v & 8) << 12)) * 16384.f; }
__device__ float e4m3(uint32_t v) { return __half2float(__ushort_as_half((v & 127) << 7 | (v & 128) << 8)) * 256.f; }

__device__ uint8_t* element(const fp4check_tensor& t, int64_t r, int64_t col, int64_t n, int64_t tiles = 0) {
  const int64_t offset = t.layout == FP4CHECK_LINEAR ? r * t.row_stride + col * t.col_stride
                         : t.layout == FP4CHECK_SWIZZLE_8X4
                             ? (r / 8 * tiles + col / 4) * 32 + r % 8 * 4 + col % 4
                             : (r / 128 * tiles + col / 4) * 512 + r % 32 * 16 + r % 128 / 32 * 4 + col % 4;
  return static_cast<uint8_t*>(t.data) + n * t.batch_stride + offset;
}

__global__ void __launch_bounds__(kConsumers + 32) gemv_ring(const fp4check_gemv_args p, const int bulk_bytes) {
  extern __shared__ __align__(16) uint8_t raw[];
  Shared& s = *reinterpret_cast<Shared*>(raw);
  const int tid = threadIdx.x;
  if (tid == 0) {
    for (int i = 0; i < kStages; ++i) {
      mbar_init(&s.full[i], 1);
      mbar_init(&s.empty[i], kConsumers / 32);
    }
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  if (tid > kConsumers) return;

  const int64_t bands = (p.m + kRows - 1) / kRows, tiles = (p.k + 63) / 64;
  const int r = tid % kRows, slice = tid / kRows;
  uint32_t turn = 0;
  for (int64_t job = blockIdx.x; job < bands * p.l; job += gridDim.x) {
    const int64_t n = job / bands, top = job % bands * kRows;
    const int rows = p.m - top < kRows ? p.m - top : kRows;
    if (tid == kConsumers) {
      for (int at = 0; at < bulk_bytes; at += kChunkBytes, ++turn) {
        const int stage = turn % kStages, bytes = min(kChunkBytes, bulk_bytes - at);
        if (turn >= kStages) mbar_wait(&s.empty[stage], (turn / kStages - 1) & 1);
        mbar_expect(&s.full[stage], (rows + 1) * bytes);
        for (int i = 0; i < rows; ++i) bulk_copy(s.ring[stage][i], element(p.a, top + i, at, n), bytes, &s.full[stage]);
        bulk_copy(s.ring[stage][kRows], element(p.b, 0, at, n), bytes, &s.full[stage]);
      }
      continue;
    }
    const auto scale = [&](int g) {
      return e4m3(*element(p.sfa, top + r, g, n, tiles)) * e4m3(*element(p.sfb, 0, g, n, tiles));
    };
    float sum = 0;
    for (int at = 0; at < bulk_bytes; at += kChunkBytes, ++turn) {
      const int stage = turn % kStages, words = min(kChunkBytes, bulk_bytes - at) / 4;
      mbar_wait(&s.full[stage], turn / kStages & 1);
      for (int w = slice; r < rows && w < words; w += kSlices) {
        const uint32_t x = reinterpret_cast<const uint32_t*>(s.ring[stage][r])[w];
        const uint32_t y = reinterpret_cast<const uint32_t*>(s.ring[stage][kRows])[w];
        float dot = 0;
        for (int bit = 0; bit < 32; bit += 4) dot += e2m1(x >> bit) * e2m1(y >> bit);
        sum += dot * scale(at / 8 + w / 2);
      }
      __syncwarp();
      if (tid % 32 == 0) mbar_arrive(&s.empty[stage]);
    }
    for (int j = 2 * bulk_bytes + slice; r < rows && j < p.k; j += kSlices) {
      const int bit = j % 2 * 4;
      sum += e2m1(*element(p.a, top + r, j / 2, n) >> bit) * e2m1(*element(p.b, 0, j / 2, n) >> bit) * scale(j / 16);
    }
    s.partial[slice][r] = sum;
    sync_consumers();
    if (tid < rows) {
      for (int i = 1; i < kSlices; ++i) sum += s.partial[i][r];
      sum *= p.alpha;
      void* c = element(p.c, top + r, 0, n);
      if (p.c.type == FP4CHECK_F32) *static_cast<float*>(c) = sum;
      if (p.c.type == FP4CHECK_F16) *static_cast<__half*>(c) = __float2half(sum);
      if (p.c.type == FP4CHECK_BF16) *static_cast<__nv_bfloat16*>(c) = __float2bfloat16(sum);
    }
    sync_consumers();
  }
}

bool suits_bulk(const fp4check_tensor& t) {
  return t.col_stride == 1 && ((reinterpret_cast<intptr_t>(t.data) | t.row_stride | t.batch_stride) & 15) == 0;
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!args || args->size < sizeof *args || args->m < 1 || args->k < 1 || args->l < 1) return FP4CHECK_REFUSED;
  const int bulk_bytes = suits_bulk(args->a) && suits_bulk(args->b) ? args->k / 32 * 16 : 0;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(std::min<int64_t>((args->m + kRows - 1) / kRows * args->l, 264));
  config.blockDim = dim3(kConsumers + 32);
  config.dynamicSmemBytes = sizeof(Shared);
  config.stream = static_cast<cudaStream_t>(args->stream);
  cudaError_t error = cudaFuncSetAttribute(gemv_ring, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
  if (error == cudaSuccess) error = cudaLaunchKernelEx(&config, gemv_ring, *args, bulk_bytes);
  return error == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
