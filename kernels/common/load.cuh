// Reads from global memory.
#pragma once

#include <cstdint>

#include "formats.hpp"

namespace fp4check::kernels {

// For 16 aligned bytes that no other thread will read.
__device__ __forceinline__ uint4 load_streaming(const void* address) {
  uint4 words;
  asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address));
  return words;
}

// Starts to bring what lies at this address into the L2 cache.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// One block of a row of k values, at any stride and alignment. What lies past the row's end comes back as zeros.
__device__ __forceinline__ uint2 load_block(const std::uint8_t* row, std::int64_t col_stride, int block, int k) {
  const std::uint8_t* first = row + block * (kBlockBytes * col_stride);
  const int count = min(k - block * kBlockSize, kBlockSize);
  if (count == kBlockSize && col_stride == 1 && reinterpret_cast<std::uintptr_t>(first) % kBlockBytes == 0) {
    return __ldg(reinterpret_cast<const uint2*>(first));
  }
  std::uint64_t codes = 0;
#pragma unroll
  for (int byte = 0; byte < kBlockBytes; ++byte) {
    if (2 * byte < count) codes |= std::uint64_t{__ldg(first + byte * col_stride)} << (8 * byte);
  }
  codes &= ~std::uint64_t{0} >> (4 * (kBlockSize - count));
  return {static_cast<std::uint32_t>(codes), static_cast<std::uint32_t>(codes >> 32)};
}

}  // namespace fp4check::kernels
