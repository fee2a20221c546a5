// What differs between fp16 and bf16 tokens.
//
// An E2M1 value is decoded by moving its bits into the sign, the two lowest bits of the exponent and the first of the
// mantissa. That makes it too small by the difference of the biases, which a later multiplication makes up for.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>

#include "panels.cuh"

namespace fp4check::kernels::tokens {

// NVFP4 weights reach the tensor core this much too small: it is as close as the largest scale lets them come.
inline constexpr float kScaledWeightDeficit = 0x1p7F;

template <typename To, typename From>
__device__ __forceinline__ To same_bits(const From& from) {
  To to;
  std::memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof to);
  return to;
}

// Eight times a pair of rows and a pair of tokens: {row, token}, {row, token + 1}, and both again for row + 8.
using Sums = float4;

// Adds half a step: the pairs `first` and `first` + 1 of both rows and of the token.
#define FP4CHECK_MMA(type)                                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)                               \
      : "r"(rows[0].words[first]), "r"(rows[1].words[first]), "r"(rows[0].words[first + 1]), \
        "r"(rows[1].words[first + 1]), "r"(token.words[first]), "r"(token.words[first + 1]))

struct F16 {
  using Two = __half2;
  static constexpr float kDeficit = 0x1p14F;

  // Each byte first gets one value where the high byte of an fp16 has it.
  __device__ static Pairs decode(std::uint32_t codes) {
    constexpr std::uint32_t kFields = 0x8E008E00U;
    // The addition carries a sign to the top of its byte. A known 2 would become a shift, on the busier pipe.
    const std::uint32_t even = (codes & 0x0F0F0F0FU) * (blockDim.x * 2 / kWarpSize) + 0x70707070U;
    const std::uint32_t odd = with_signs(codes >> 3, codes);
    return {{even << 8 & kFields, odd << 8 & kFields, even & kFields, odd & kFields}};
  }

  __device__ static Two factors_of(const __half2& scales) {
    return __hmul2(scales, __float2half2_rn(kDeficit / kScaledWeightDeficit));
  }

  __device__ static Two both(const Two& two, int which) { return which == 0 ? __low2half2(two) : __high2half2(two); }

  __device__ static void add_products(const Pairs (&rows)[2], const Pairs& token, int first, Sums& sums) {
    FP4CHECK_MMA("f16");
  }

 private:
  // One instruction. Written with masks, the compiler would merge them with those that follow, and need two.
  __device__ static std::uint32_t with_signs(std::uint32_t magnitudes, std::uint32_t signs) {
    std::uint32_t bits = 0;
    asm("lop3.b32 %0, %1, %2, 0x80808080, 0xD8;" : "=r"(bits) : "r"(magnitudes), "r"(signs));
    return bits;
  }
};

struct Bf16 {
  using Two = __nv_bfloat162;
  static constexpr float kDeficit = 0x1p126F;

  // The multiplication makes two copies of a value that do not overlap: one for its sign, and one for the rest.
  __device__ static Pairs decode(std::uint32_t codes) {
    constexpr std::uint32_t kFields = 0x81C081C0U;
    const auto low = [](std::uint32_t bytes) { return (bytes & 0x000F000FU) * 0x1040U & kFields; };
    const auto high = [](std::uint32_t bytes) { return (bytes & 0x00F000F0U) * 0x104U & kFields; };
    return {{low(codes), high(codes), low(codes >> 8), high(codes >> 8)}};
  }

  __device__ static Two factors_of(const __half2& scales) {
    return __hmul2(__float22bfloat162_rn(__half22float2(scales)),
                   __float2bfloat162_rn(kDeficit / kScaledWeightDeficit));
  }

  __device__ static Two both(const Two& two, int which) {
    return which == 0 ? __low2bfloat162(two) : __high2bfloat162(two);
  }

  __device__ static void add_products(const Pairs (&rows)[2], const Pairs& token, int first, Sums& sums) {
    FP4CHECK_MMA("bf16");
  }
};

#undef FP4CHECK_MMA

// Exact wherever it is used: a value has two significant bits, and a scale four.
template <typename Two>
__device__ __forceinline__ Pairs multiplied(Pairs pairs, const Two& factor) {
#pragma unroll
  for (std::uint32_t& word : pairs.words) word = same_bits<std::uint32_t>(__hmul2(same_bits<Two>(word), factor));
  return pairs;
}

}  // namespace fp4check::kernels::tokens
