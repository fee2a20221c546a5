// Loads of 32 aligned bytes: one instruction on Blackwell, two before it.
#pragma once

#include <cstdint>

// CUDA 12.8 knows Blackwell but not its 256-bit loads.
#if __CUDA_ARCH__ >= 1000 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209
#define FP4CHECK_LOADS_256_BITS 1
#else
#define FP4CHECK_LOADS_256_BITS 0
#endif

namespace fp4check::kernels {

// The four blocks that one word of scales covers.
struct alignas(32) WidePiece {
  uint4 chunks[2];
};

// For a, which is read once: its lines are the first that the L2 cache gives up, so b stays there.
__device__ __forceinline__ WidePiece load_once(const WidePiece* address) {
  WidePiece piece;
#if FP4CHECK_LOADS_256_BITS
  auto& [low, high] = piece.chunks;
  asm volatile("ld.global.nc.L1::no_allocate.L2::evict_first.v8.u32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
               : "=r"(low.x), "=r"(low.y), "=r"(low.z), "=r"(low.w), "=r"(high.x), "=r"(high.y), "=r"(high.z),
                 "=r"(high.w)
               : "l"(address));
#else
  // These do pass through the L1 cache, where the second half finds the sector that the first one fetched.
  std::uint64_t policy = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    uint4& chunk = piece.chunks[i];
    asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(chunk.x), "=r"(chunk.y), "=r"(chunk.z), "=r"(chunk.w)
                 : "l"(&address->chunks[i]), "l"(policy));
  }
#endif
  return piece;
}

// For b, which every warp reads.
__device__ __forceinline__ WidePiece load_cached(const WidePiece* address) {
#if FP4CHECK_LOADS_256_BITS
  WidePiece piece;
  auto& [low, high] = piece.chunks;
  asm volatile("ld.global.nc.v8.u32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
               : "=r"(low.x), "=r"(low.y), "=r"(low.z), "=r"(low.w), "=r"(high.x), "=r"(high.y), "=r"(high.z),
                 "=r"(high.w)
               : "l"(address));
  return piece;
#else
  return {{__ldg(&address->chunks[0]), __ldg(&address->chunks[1])}};
#endif
}

}  // namespace fp4check::kernels
