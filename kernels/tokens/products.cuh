// One tile of weights times the panels of tokens, in each format of weights. The sums are too small by kDeficit.
#pragma once

#include <cuda_bf16.h>

#include <cstdint>
#include <type_traits>

#include "../common/decode.cuh"
#include "halves.cuh"
#include "panels.cuh"
#include "tiles.cuh"

namespace fp4check::kernels::tokens {

__device__ __forceinline__ std::uint32_t word_of(uint4 words, int index) {
  const std::uint32_t all[] = {words.x, words.y, words.z, words.w};
  return all[index];
}

template <typename Token>
__device__ __forceinline__ void add_step(const Pairs (&rows)[2], const Pairs& token, Sums& sums) {
  Token::add_products(rows, token, 0, sums);
  Token::add_products(rows, token, 2, sums);
}

// A value times its scale fits 16 bits, so the scale is applied before the tensor core.
template <typename Token>
struct Nvfp4 {
  static constexpr int kBlockColumns = kBlockSize;
  static constexpr Share kShare = Share::kBlocks;
  static constexpr float kDeficit = kScaledWeightDeficit;

  template <int Panels>
  __device__ static void multiply(const LaneCodes& codes, const LanePanel (&panels)[Panels], Sums (&sums)[Panels]) {
    // A word of scales serves two steps, and has a byte for each lane of the quad.
    const unsigned own_bytes = lane_in_quad() * 0x11 + 0x40;
#pragma unroll
    for (int step = 0; step < kSlabChunks; ++step) {
      Pairs rows[2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int word = step / 4 * 2;
        const auto scales = static_cast<std::uint16_t>(
            __byte_perm(word_of(codes.scales[half], word), word_of(codes.scales[half], word + 1), own_bytes));
        const auto factor = Token::both(Token::factors_of(decode_scales(scales)), step / 2 % 2);
        rows[half] = multiplied(Token::decode(codes.values[half][step]), factor);
      }
#pragma unroll
      for (int panel = 0; panel < Panels; ++panel) add_step<Token>(rows, panels[panel].steps[step], sums[panel]);
    }
  }
};

// An E8M0 scale may be far outside fp16. A step is one block, so its sums are scaled afterwards, in fp32.
template <typename Token>
struct Mxfp4 {
  static constexpr int kBlockColumns = kChunkColumns;
  static constexpr Share kShare = Share::kQuarters;
  // fp32's subnormals have room for the deficit of fp16, but not for that of bf16.
  static constexpr bool kRestoresValues = std::is_same_v<Token, Bf16>;
  static constexpr float kDeficit = kRestoresValues ? 1 : Token::kDeficit;

  template <int Panels>
  __device__ static void multiply(const LaneCodes& codes, const LanePanel (&panels)[Panels], Sums (&sums)[Panels]) {
#pragma unroll
    for (int step = 0; step < kSlabChunks; ++step) {
      const Pairs rows[2] = {decode(codes.values[0][step]), decode(codes.values[1][step])};
      const float upper = scale_of(codes.scales[0], step);
      const float lower = scale_of(codes.scales[1], step);
#pragma unroll
      for (int panel = 0; panel < Panels; ++panel) {
        Sums block{};
        add_step<Token>(rows, panels[panel].steps[step], block);
        Sums& sum = sums[panel];
        sum = {fmaf(block.x, upper, sum.x), fmaf(block.y, upper, sum.y), fmaf(block.z, lower, sum.z),
               fmaf(block.w, lower, sum.w)};
      }
    }
  }

 private:
  __device__ static Pairs decode(std::uint32_t codes) {
    const Pairs values = Token::decode(codes);
    if constexpr (kRestoresValues) return multiplied(values, __float2bfloat162_rn(Token::kDeficit));
    return values;
  }

  // Every other scale of a word at once, as exponents of bf16. The code 0 then has to become 2^-127, and 255 NaN.
  __device__ static float scale_of(uint4 scales, int step) {
    const std::uint32_t word = word_of(scales, step / kTileColumns);
    const auto powers = same_bits<__nv_bfloat162>((step % 2 == 0 ? word << 7 : word >> 1) & 0x7F807F80U);
    const __nv_bfloat162 raised = __hmax2(powers, same_bits<__nv_bfloat162>(0x00400040U));
    const auto both = same_bits<std::uint32_t>(__hfma2(raised, same_bits<__nv_bfloat162>(0U), raised));
    return __uint_as_float(step % kTileColumns < 2 ? both << 16 : both & 0xFFFF0000U);
  }
};

}  // namespace fp4check::kernels::tokens
