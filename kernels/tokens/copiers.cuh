// Two ways for a warp to bring a tile of weights into shared memory.
//
// Scales past the end of a row arrive as zeros. Values there, and rows past the last, may keep what the tile held
// before: the former meet tokens that are zero, and the sums of the latter are dropped.
#pragma once

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/pieces.cuh"
#include "../common/pinned.cuh"
#include "plan.cuh"

namespace fp4check::kernels::tokens {

inline constexpr int kRowsAtOnce = kWarpSize / kSlabChunks;  // Each lane takes one chunk of values.

__device__ __forceinline__ int rows_from(const Plan& plan, unsigned row) {
  return static_cast<int>(static_cast<unsigned>(plan.args.m) - row);
}

// For arguments that is_aligned accepts. The lanes of a quad take a word of scales each, in both its rows.
template <int SlabScales>
class AsyncCopier {
 public:
  __device__ explicit AsyncCopier(const Plan& plan) {
    const fp4check_tensor &a = plan.args.a, &sfa = plan.args.sfa;
    const unsigned value = first_row() * row_stride(plan) + own_chunk() * kChunkBytes;
    const unsigned scale = own_quad() * plan.scale_steps.row + lane_in_quad() * plan.scale_steps.word;
    values_ = pinned(static_cast<const std::uint8_t*>(a.data) + blockIdx.y * a.batch_stride + value);
    const std::uint8_t* scales = static_cast<const std::uint8_t*>(sfa.data) + blockIdx.y * sfa.batch_stride + scale;
    if (kMayBeSkewed) skew_ = static_cast<int>(reinterpret_cast<std::uintptr_t>(scales) % kTileColumns);
    scales_ = pinned(scales - skew_);
  }

  __device__ void copy(const Plan& plan, unsigned slab, unsigned group, SharedAddress tile) const {
    const unsigned stride = row_stride(plan);
    const bool is_in_row = (slab * kSlabChunks + own_chunk()) * kChunkColumns < static_cast<unsigned>(plan.args.k);
    const int rows = is_in_row ? rows_from(plan, group * kGroupRows + first_row()) : 0;
    const unsigned offset = group * kGroupRows * stride + slab * kSlabBytes;
    const SharedAddress to = tile + first_row() * kTileRowBytes + own_chunk() * kChunkBytes;
#pragma unroll
    for (int row = 0; row < kGroupRows; row += kRowsAtOnce)
      copy_16_async_if(row < rows, to + row * kTileRowBytes, values_ + (offset + row * stride));
    copy_scales(plan, slab, group, tile);
  }

  // A row's scales, from the words that were copied.
  __device__ uint4 realigned(uint4 words) const {
    if (!kMayBeSkewed) return words;
    return {__funnelshift_r(words.x, words.y, 8 * skew_), __funnelshift_r(words.y, words.z, 8 * skew_), 0, 0};
  }

 private:
  static constexpr bool kMayBeSkewed = SlabScales + kTileColumns <= sizeof(TileRow::scales);

  __device__ static unsigned first_row() { return threadIdx.x / kSlabChunks; }
  __device__ static unsigned own_chunk() { return threadIdx.x % kSlabChunks; }
  __device__ static unsigned row_stride(const Plan& plan) { return static_cast<unsigned>(plan.args.a.row_stride); }

  __device__ void copy_scales(const Plan& plan, unsigned slab, unsigned group, SharedAddress tile) const {
    constexpr unsigned kBandGroups = 8, kOddGroupBytes = 256;
    const ScaleSteps& steps = plan.scale_steps;
    const unsigned in_band = steps.band_bits == 0 ? 0 : group % kBandGroups;
    const unsigned offset = (group >> steps.band_bits) * steps.band + in_band % 2 * kOddGroupBytes +
                            in_band / 2 * kTileColumns + slab * (SlabScales / kTileColumns) * steps.word;
    const int first = static_cast<int>(lane_in_quad() * kTileColumns) - skew_;
    const int valid = valid_bytes(plan.scales_in_row - static_cast<int>(slab * SlabScales) - first, kTileColumns);
    const int rows = first < SlabScales ? rows_from(plan, group * kGroupRows + own_quad()) : 0;
    const SharedAddress to = tile + own_quad() * kTileRowBytes + kSlabBytes + lane_in_quad() * kTileColumns;
    copy_4_async_if(rows > 0, to, scales_ + offset, valid);
    copy_4_async_if(rows > kQuads, to + kQuads * kTileRowBytes, scales_ + (offset + steps.half), valid);
  }

  const std::uint8_t* values_;  // This lane's in the batch's first tile.
  const std::uint8_t* scales_;
  // The first aligned word may begin with so many bytes that are not the row's. That is the same in all of a quad's
  // rows and slabs, since they are multiples of eight apart.
  int skew_ = 0;
};

// For any strides and alignment.
template <int SlabScales>
class GatheringCopier {
 public:
  __device__ explicit GatheringCopier(const Plan& /*plan*/) {}

  __device__ void copy(const Plan& plan, unsigned slab, unsigned group, SharedAddress tile) const {
    const fp4check_gemv_args& args = plan.args;
    const auto own = static_cast<int>(threadIdx.x % kSlabChunks);
    const int rows = min(rows_from(plan, group * kGroupRows), kGroupRows);
#pragma unroll 1
    for (auto row = static_cast<int>(threadIdx.x / kSlabChunks); row < rows; row += kRowsAtOnce) {
      TileRow& to = shared_object<Tile>(tile).rows[row];
      const std::uint8_t* values = row_start(args.a, group * kGroupRows + row, blockIdx.y, 0);
      const int block = 2 * (static_cast<int>(slab) * kSlabChunks + own);
      const uint2 low = load_block_or_zeros(values, args.a.col_stride, block, static_cast<int>(args.k));
      const uint2 high = load_block_or_zeros(values, args.a.col_stride, block + 1, static_cast<int>(args.k));
      to.values[own] = {low.x, low.y, high.x, high.y};
      if (own >= kWords) continue;
      const std::uint8_t* scales = row_start(args.sfa, group * kGroupRows + row, blockIdx.y, plan.scales_in_row);
      to.scales[own] =
          load_scale_word(args.sfa, scales, static_cast<int>(slab) * kWords + own, plan.scales_in_row * kBlockSize);
    }
  }

  __device__ uint4 realigned(uint4 words) const { return words; }

 private:
  static constexpr int kWords = SlabScales / kTileColumns;
};

}  // namespace fp4check::kernels::tokens
