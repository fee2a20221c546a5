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

__device__ __forceinline__ int rows_from(const Plan& plan, unsigned row) { return static_cast<int>(plan.rows - row); }

// For arguments that is_aligned accepts. The lanes of a quad take a word of scales each, in both its rows.
template <int SlabScales>
class AsyncCopier {
 public:
  __device__ AsyncCopier(const Plan& plan, Tile& tile) {
    values_ = pinned(plan.a.start() + (first_row() * plan.a_row_stride + own_chunk() * kChunkBytes));
    const std::uint8_t* scales =
        plan.sfa.start() + (own_quad() * plan.sfa_rows.next + lane_in_quad() * plan.sfa_word_stride);
    if (kMayBeSkewed) skew_ = static_cast<int>(reinterpret_cast<std::uintptr_t>(scales) % kTileColumns);
    scales_ = pinned(scales - skew_);
    shared_values_ = pinned(shared_address(&tile.row(first_row()).values[own_chunk()]));
    shared_scales_ = pinned(shared_address(&tile.row(own_quad()).scales[lane_in_quad()]));
  }

  // Whole tiles take half the instructions.
  __device__ void copy(const Plan& plan, unsigned slab, unsigned group) const {
    if (slab < plan.whole_slabs && group < plan.whole_groups) {
      copy_tile<true>(plan, slab, group);
    } else if (slab < plan.slabs) {
      copy_tile<false>(plan, slab, group);
    }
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

  template <bool Whole>
  __device__ void copy_tile(const Plan& plan, unsigned slab, unsigned group) const {
    copy_values<Whole>(plan, slab, group);
    copy_scales<Whole>(plan, slab, group);
  }

  template <bool Whole>
  __device__ void copy_values(const Plan& plan, unsigned slab, unsigned group) const {
    const unsigned stride = plan.a_row_stride;
    const bool is_in_row = (slab * kSlabChunks + own_chunk()) * kChunkColumns < static_cast<unsigned>(plan.k);
    const int rows = is_in_row ? rows_from(plan, group * kGroupRows + first_row()) : 0;
    const std::uint8_t* first = values_ + (group * kGroupRows * stride + slab * kSlabBytes);
#pragma unroll
    for (int row = 0; row < kGroupRows; row += kRowsAtOnce) {
      copy_16_async_if(Whole || row < rows, shared_values_ + Tile::place_of(row) * kTileRowBytes,
                       first + std::uint64_t{stride} * row);
    }
  }

  template <bool Whole>
  __device__ void copy_scales(const Plan& plan, unsigned slab, unsigned group) const {
    const auto to_group = static_cast<unsigned>(plan.sfa_rows.offset_of(group * kGroupRows));
    const std::uint8_t* words = scales_ + (to_group + slab * (SlabScales / kTileColumns) * plan.sfa_word_stride);
    const int first = static_cast<int>(lane_in_quad() * kTileColumns) - skew_;
    const int left = plan.scales_in_row - static_cast<int>(slab * SlabScales) - first;
    const int valid = Whole ? kTileColumns : valid_bytes(left, kTileColumns);
    const int rows = Whole ? kGroupRows : rows_from(plan, group * kGroupRows + own_quad());
    const bool is_in_slab = !kMayBeSkewed || first < SlabScales;
    copy_4_async_if(is_in_slab && rows > 0, shared_scales_, words, valid);
    copy_4_async_if(is_in_slab && rows > kQuads, shared_scales_ + kQuads * kTileRowBytes, words + plan.sfa_half_stride,
                    valid);
  }

  SharedAddress shared_values_, shared_scales_;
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
  __device__ GatheringCopier(const Plan& /*plan*/, Tile& tile) : tile_(tile) {}

  __device__ void copy(const Plan& plan, unsigned slab, unsigned group) const {
    if (slab >= plan.slabs) return;
    const fp4check_gemv_args& args = plan.args;
    const auto own = static_cast<int>(threadIdx.x % kSlabChunks);
    const int rows = min(rows_from(plan, group * kGroupRows), kGroupRows);
#pragma unroll 1
    for (auto row = static_cast<int>(threadIdx.x / kSlabChunks); row < rows; row += kRowsAtOnce) {
      TileRow& to = tile_.row(row);
      const std::uint8_t* values = row_start(args.a, group * kGroupRows + row, blockIdx.y, 0);
      to.values[own] =
          load_chunk(values, static_cast<int>(slab) * kSlabChunks + own, static_cast<int>(args.k), args.a.col_stride);
      if (own >= kWords) continue;
      const std::uint8_t* scales = row_start(args.sfa, group * kGroupRows + row, blockIdx.y, plan.scales_in_row);
      to.scales[own] =
          load_scale_word(args.sfa, scales, static_cast<int>(slab) * kWords + own, plan.scales_in_row * kBlockSize);
    }
  }

  __device__ uint4 realigned(uint4 words) const { return words; }

 private:
  static constexpr int kWords = SlabScales / kTileColumns;

  Tile& tile_;
};

}  // namespace fp4check::kernels::tokens
