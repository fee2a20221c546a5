// How `table` reads global memory. In one step a warp takes 32 chunks from each of a group's four rows.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "../common/bands.cuh"
#include "../common/load.cuh"
#include "../common/pieces.cuh"
#include "../common/reduce.cuh"

namespace fp4check::kernels {

inline constexpr int kGroupRows = 4;

// A lane's part of a step. Four lanes cover two words of scales, and each of them fetches both for one row.
struct StepCodes {
  uint4 values[kGroupRows];
  std::uint32_t scale_words[2];

  // The two scales of this lane's chunk of a row, in the low bits. The whole warp must call it.
  __device__ std::uint32_t scales(int row, int lane) const {
    const std::uint32_t first = __shfl_sync(kWholeWarp, scale_words[0], row, kGroupRows);
    const std::uint32_t second = __shfl_sync(kWholeWarp, scale_words[1], row, kGroupRows);
    return __byte_perm(first, second, 0x10 + 0x22 * (lane % kGroupRows));
  }
};

// `Regular`: every piece is whole and aligned. Lanes past the end of a row then read its last piece again, which saves
// a branch. b's zeros cancel it, unless a scale is NaN, and then so is the row.
template <bool Regular>
class GroupReader {
 public:
  __device__ GroupReader(const fp4check_gemv_args& args, const Band& band, int group, int lane) {
    const int first = group * kGroupRows;
    const std::uint8_t* batch = static_cast<const std::uint8_t*>(args.a.data) + band.batch * args.a.batch_stride;
#pragma unroll
    for (int i = 0; i < kGroupRows; ++i) values_[i] = batch + band.row(first + i) * args.a.row_stride;
    const int blocks = ceil_div(static_cast<int>(args.k), kBlockSize);
    scales_ = row_start(args.sfa, band.row(first + lane % kGroupRows), band.batch, blocks);
  }

  __device__ StepCodes read(const fp4check_gemv_args& args, int chunk) const {
    const auto k = static_cast<int>(args.k);
    StepCodes codes;
#pragma unroll
    for (int i = 0; i < kGroupRows; ++i) {
      if constexpr (Regular) {
        codes.values[i] = load_streaming(values_[i] + min(chunk, k / kChunkColumns - 1) * sizeof(uint4));
      } else {
        codes.values[i] = load_chunk(values_[i], chunk, k);
      }
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int word = chunk / kGroupRows * 2 + i;
      if constexpr (Regular) {
        codes.scale_words[i] = load_word(scales_ + min(word, k / kWordColumns - 1) * word_stride(args.sfa));
      } else {
        codes.scale_words[i] = load_scale_word(args.sfa, scales_, word, k);
      }
    }
    return codes;
  }

 private:
  // It also brings the next steps' scales into the L2 cache, as memory serves small pieces slowly.
  __device__ static std::uint32_t load_word(const std::uint8_t* address) {
    std::uint32_t word = 0;
    asm volatile("ld.global.nc.L2::256B.u32 %0, [%1];" : "=r"(word) : "l"(address));
    return word;
  }

  const std::uint8_t* values_[kGroupRows];
  const std::uint8_t* scales_;
};

struct VectorCodes {
  uint4 values;
  std::uint32_t scale_word;
};

// One chunk of b, or zeros past its end.
template <bool Regular>
__device__ __forceinline__ VectorCodes read_vector(const fp4check_gemv_args& args, std::int64_t batch, int chunk) {
  const auto k = static_cast<int>(args.k);
  const std::uint8_t* b = row_start(args.b, 0, batch, 0);
  const std::uint8_t* sfb = row_start(args.sfb, 0, batch, 0);
  if constexpr (Regular) {
    if (chunk * kChunkColumns >= k) return {};
    return {__ldg(reinterpret_cast<const uint4*>(b) + chunk),
            __ldg(reinterpret_cast<const std::uint32_t*>(sfb + chunk / 2 * word_stride(args.sfb)))};
  } else {
    return {load_chunk(b, chunk, k), load_scale_word(args.sfb, sfb, chunk / 2, k)};
  }
}

}  // namespace fp4check::kernels
