// E2M1 values and E4M3 scales to integers, several at a time.
#pragma once

#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdint>

#include "formats.hpp"
#include "reduce.cuh"

namespace fp4check::kernels {

// The 16 values of a block, in units, a signed byte each.
struct alignas(16) BlockUnits {
  int words[kBlockSize / 4];
};

// Looks values up four at a time, in a table of eight bytes.
class ValueDecoder {
 public:
  // The whole warp must call it. The shuffle hides from ptxas that the word is a constant: it would otherwise copy it
  // to a register anew before most look-ups.
  __device__ ValueDecoder() : low_entries_(__shfl_xor_sync(kWholeWarp, 0x03020100U, 1)) {}

  __device__ BlockUnits decode(uint2 codes) const {
    return {{signed_units(codes.x), signed_units(codes.x >> 16), signed_units(codes.y), signed_units(codes.y >> 16)}};
  }

  // In units of 2^-2, at most 2,304. Two dp4a chains are cheaper than joining the signs first, which would fall to
  // the pipe that prmt already keeps busy.
  __device__ int dot(uint2 codes, const BlockUnits& other) const {
    return dot_positives(codes, other) - dot_positives({codes.x ^ kSigns, codes.y ^ kSigns}, other);
  }

 private:
  static constexpr std::uint32_t kSigns = 0x88888888U;

  // Takes the four values in the low half of `codes`. Gives a byte each: its units if positive, else 0. prmt uses the
  // low three bits of a code as an index, and the fourth to spread the top bit of that entry, which is 0.
  __device__ int positive_units(std::uint32_t codes) const {
    int bytes = 0;
    asm("prmt.b32 %0, %1, 0x0C080604, %2;" : "=r"(bytes) : "r"(low_entries_), "r"(codes));
    return bytes;
  }

  __device__ int signed_units(std::uint32_t codes) const {
    constexpr std::uint32_t kBias = 0x80808080U;  // Keeps a borrow from crossing into the next byte.
    return static_cast<int>((kBias + positive_units(codes) - positive_units(codes ^ kSigns)) ^ kBias);
  }

  __device__ int dot_positives(uint2 codes, const BlockUnits& other) const {
    int sum = __dp4a(positive_units(codes.x), other.words[0], 0);
    sum = __dp4a(positive_units(codes.x >> 16), other.words[1], sum);
    sum = __dp4a(positive_units(codes.y), other.words[2], sum);
    return __dp4a(positive_units(codes.y >> 16), other.words[3], sum);
  }

  std::uint32_t low_entries_;
};

// Two scales, exactly, NaN included.
__device__ __forceinline__ __half2 decode_scales(std::uint16_t codes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 890
  // Moved into the fields of an fp16, a scale is 2^8 too small. Only a NaN carries into the top bit of the exponent.
  const std::uint32_t spread = __byte_perm(codes, 0, 0x1404);
  const std::uint32_t magnitudes = spread >> 1 & 0x3F803F80U;
  const std::uint32_t bits = (spread & 0x80008000U) | magnitudes | ((magnitudes + 0x00800080U) & 0x40004000U);
  const __half2_raw small{static_cast<std::uint16_t>(bits), static_cast<std::uint16_t>(bits >> 16)};
  return __hmul2(small, __float2half2_rn(256));
#else
  return __nv_cvt_fp8x2_to_halfraw2(codes, __NV_E4M3);
#endif
}

// 512 times a scale; any number for a NaN. Adding 1.5 * 2^23 leaves an integer in the mantissa, faster than cvt does.
__device__ __forceinline__ int to_units(__half scale) {
  constexpr float kAnchor = 0x1.8p23F;
  const float anchored = fmaf(__half2float(scale), 1 << kScaleFractionBits, kAnchor);
  return static_cast<int>(__float_as_uint(anchored) - __float_as_uint(kAnchor));
}

}  // namespace fp4check::kernels
