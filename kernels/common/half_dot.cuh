// The arithmetic of the floating-point kernels: a block's dot product in f16x2, then its scales in fp32.
//
// Nothing rounds before a block joins its row's sum. Each half of an f16x2 adds eight products, at most 1,152 quarters,
// and fp16 holds every whole number up to 2,048. The two halves and the two scales meet in fp32.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "decode.cuh"
#include "formats.hpp"

#if defined(__CUDA_ARCH_FEAT_SM100_ALL) || defined(__CUDA_ARCH_FEAT_SM120_ALL) || __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000
#define FP4CHECK_CONVERTS_E2M1 1
#else
#define FP4CHECK_CONVERTS_E2M1 0
#endif

namespace fp4check::kernels {

// What the values from decode_word must be multiplied by.
inline constexpr float kDecodeGain = FP4CHECK_CONVERTS_E2M1 ? 1 : 1 << 14;

__device__ __forceinline__ __half2 as_halves(std::uint32_t bits) {
  return __half2_raw{static_cast<std::uint16_t>(bits), static_cast<std::uint16_t>(bits >> 16)};
}

// Eight values. Their order depends on the GPU, which no dot product of two such words can tell.
struct alignas(16) WordHalves {
  __half2 pairs[4];
};

__device__ __forceinline__ WordHalves decode_word(std::uint32_t codes) {
  std::uint32_t bits[4];
#if FP4CHECK_CONVERTS_E2M1
  asm("{ .reg .b8 byte0, byte1, byte2, byte3;\n"
      "mov.b32 {byte0, byte1, byte2, byte3}, %4;\n"
      "cvt.rn.f16x2.e2m1x2 %0, byte0;\n"
      "cvt.rn.f16x2.e2m1x2 %1, byte1;\n"
      "cvt.rn.f16x2.e2m1x2 %2, byte2;\n"
      "cvt.rn.f16x2.e2m1x2 %3, byte3; }"
      : "=r"(bits[0]), "=r"(bits[1]), "=r"(bits[2]), "=r"(bits[3])
      : "r"(codes));
#else
  // Moved into the fields of an fp16, a value is 2^14 too small. First each gets a byte, with its sign at the top.
  constexpr std::uint32_t kSigns = 0x80808080U;
  constexpr std::uint32_t kFields = 0x8E008E00U;
  const std::uint32_t even = (codes << 4 & kSigns) | (codes << 1 & ~kSigns);
  const std::uint32_t odd = (codes & kSigns) | (codes >> 3 & ~kSigns);
  bits[0] = even << 8 & kFields;
  bits[1] = odd << 8 & kFields;
  bits[2] = even & kFields;
  bits[3] = odd & kFields;
#endif
  return {{as_halves(bits[0]), as_halves(bits[1]), as_halves(bits[2]), as_halves(bits[3])}};
}

__device__ __forceinline__ __half2 apply_gain(const __half2& pair) {
  return FP4CHECK_CONVERTS_E2M1 ? pair : __hmul2(pair, __float2half2_rn(kDecodeGain));
}

// The two values in the low byte of `codes`, in order and at their true size.
__device__ __forceinline__ __half2 decode_byte(std::uint32_t codes) {
  return apply_gain(decode_word(FP4CHECK_CONVERTS_E2M1 ? codes : (codes & 0x0FU) | (codes & 0xF0U) << 12).pairs[0]);
}

// The two scales in the low half of `codes`.
__device__ __forceinline__ float2 decode_scale_pair(std::uint32_t codes) {
  return __half22float2(decode_scales(static_cast<std::uint16_t>(codes)));
}

// The dot product of one block, from the halves of its first and second word.
__device__ __forceinline__ float dot_halves(const WordHalves (&a)[2], const WordHalves (&b)[2]) {
  __half2 sum = __hmul2(a[0].pairs[0], b[0].pairs[0]);
#pragma unroll
  for (int i = 1; i < kBlockBytes; ++i) sum = __hfma2(a[i / 4].pairs[i % 4], b[i / 4].pairs[i % 4], sum);
  return __low2float(sum) + __high2float(sum);
}

// Eight values of b. They make up for the gain, so that a's values need not: the products of those with b's true values
// are whole numbers of 2^-16, which fp16's subnormals still hold.
__device__ __forceinline__ WordHalves decode_vector_word(std::uint32_t codes) {
  WordHalves word = decode_word(codes);
#pragma unroll
  for (__half2& pair : word.pairs) pair = apply_gain(pair);
  return word;
}

// One block of b, decoded once for any number of rows.
class VectorBlock {
 public:
  __device__ VectorBlock(const WordHalves& first, const WordHalves& second, float scale)
      : words_{first, second}, scale_(scale * kDecodeGain) {}
  __device__ VectorBlock(uint2 codes, float scale)
      : VectorBlock(decode_vector_word(codes.x), decode_vector_word(codes.y), scale) {}

  // `sum` plus the product with one block of a.
  __device__ float add_product(uint2 codes, float scale, float sum) const {
    const WordHalves words[2]{decode_word(codes.x), decode_word(codes.y)};
    return fmaf(dot_halves(words, words_), scale * scale_, sum);
  }

 private:
  WordHalves words_[2];
  float scale_;
};

// The same for two blocks.
class VectorChunk {
 public:
  // NOLINTNEXTLINE(modernize-pass-by-value): registers have nothing to move.
  __device__ VectorChunk(const VectorBlock& first, const VectorBlock& second) : first_(first), second_(second) {}
  __device__ VectorChunk(uint4 codes, float2 scales)
      : first_({codes.x, codes.y}, scales.x), second_({codes.z, codes.w}, scales.y) {}

  __device__ float add_product(uint4 codes, float2 scales, float sum) const {
    return second_.add_product({codes.z, codes.w}, scales.y, first_.add_product({codes.x, codes.y}, scales.x, sum));
  }

 private:
  VectorBlock first_, second_;
};

}  // namespace fp4check::kernels
