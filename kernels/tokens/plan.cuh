// How `tokens` cuts up a problem.
//
// A slab is 256 columns and a group is 16 rows; they cross in a tile. A panel is eight tokens. A warp keeps one slab of
// the tokens in registers and goes down the thread block's groups, and then takes its next slab. Which warp adds which
// slab depends on K alone, so an output has the same bits whatever M, L, N and the layouts are.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "../common/pieces.cuh"
#include "../common/reduce.cuh"
#include "../common/waves.hpp"

namespace fp4check::kernels::tokens {

inline constexpr int kGroupRows = 16;
inline constexpr int kPanelTokens = 8;
inline constexpr int kQuadLanes = 4;                   // They hold one row of an mma's fragments,
inline constexpr int kQuads = kWarpSize / kQuadLanes;  // and each quad has a row in both halves of a group.
inline constexpr int kChunkBytes = sizeof(uint4);
inline constexpr int kSlabChunks = 8;
inline constexpr int kSlabBytes = kSlabChunks * kChunkBytes;
inline constexpr int kSlabColumns = kSlabChunks * kChunkColumns;
inline constexpr int kMaxWarps = 16;
inline constexpr int kStages = 2;  // The tiles that each warp has in flight.

// The scales also pad a row, so that ldmatrix finds eight rows in different banks.
struct TileRow {
  uint4 values[kSlabChunks];
  std::uint32_t scales[kQuadLanes];
};
inline constexpr unsigned kTileRowBytes = sizeof(TileRow);

struct Tile {
  TileRow rows[kGroupRows];
};

// In bytes. Each layout of scales is so regular, except that 128x4 tiles interleave the eight groups of a band.
struct ScaleSteps {
  unsigned row, half, band;  // To the next row among eight, the group's second half, and the next band.
  unsigned word;             // To the next four scales of a row.
  unsigned band_bits;        // A band has 2^band_bits groups.
};

struct Plan {
  fp4check_gemv_args args;
  std::int64_t first_token_set;  // Of this launch. A thread block takes one set.
  ScaleSteps scale_steps;        // Only where is_aligned holds.
  int scales_in_row;
  unsigned groups, slabs;
  unsigned block_groups;   // The most that one thread block gets.
  unsigned sum_lane_bits;  // A lane has the sums of two tokens, so a few tokens need only one or two lanes of a quad.
};

enum class Path : std::uint8_t { kOnePanel, kTwoPanels, kAnyLayout };

struct Launch {
  Plan plan;
  unsigned parts;  // Thread blocks for each batch and set of tokens.
  std::int64_t token_sets;
  dim3 block;  // Lanes, warps across the slabs, warps down the groups.
  std::size_t shared_bytes;
};

// Rows of E8M0 scales may start anywhere, as they do in a checkpoint with K = 2,880.
inline bool can_copy_scales(const fp4check_gemv_args& args) {
  const bool may_be_skewed = args.sfa.type == FP4CHECK_E8M0 && args.sfa.layout == FP4CHECK_LINEAR;
  return has_aligned_pieces(args.sfa, may_be_skewed ? 1 : args.m, may_be_skewed ? 1 : args.l, kTileColumns);
}

inline int count_scales(const fp4check_gemv_args& args) {
  return static_cast<int>(ceil_div(args.k, args.sfa.type == FP4CHECK_E8M0 ? 2 * kBlockSize : kBlockSize));
}

// With room for a last band of scale tiles.
inline bool has_32_bit_offsets(const fp4check_gemv_args& args) {
  const std::int64_t scale_stride = is_swizzled(args.sfa) ? count_scales(args) + kTileColumns : args.sfa.row_stride;
  const std::int64_t longest = std::max({args.a.row_stride, scale_stride, args.k / 2});
  return longest <= std::numeric_limits<unsigned>::max() / (args.m + 128);
}

inline bool is_aligned(const fp4check_gemv_args& args) {
  return args.k % kChunkColumns == 0 && has_aligned_pieces(args.a, args.m, args.l, kChunkBytes) &&
         can_copy_scales(args) && has_32_bit_offsets(args) && has_aligned_rows(args.b, args.n, args.l, kChunkBytes) &&
         args.b.col_stride == float_bytes(args.b.type);
}

inline ScaleSteps scale_steps_of(const fp4check_gemv_args& args) {
  const auto to_row = [&](int row) { return static_cast<unsigned>(row_offset(args.sfa, row, count_scales(args))); };
  const unsigned band_bits = args.sfa.layout == FP4CHECK_SWIZZLE_128X4 ? 3 : 0;
  return {to_row(1), to_row(kQuads), to_row(kGroupRows << band_bits), static_cast<unsigned>(word_stride(args.sfa)),
          band_bits};
}

inline Path path_for(const fp4check_gemv_args& args) {
  if (!is_aligned(args)) return Path::kAnyLayout;
  return args.n > kPanelTokens ? Path::kTwoPanels : Path::kOnePanel;
}

inline Launch plan_launch(const fp4check_gemv_args& args, Path path, int multiprocessors, int shared_limit) {
  const int panels = path == Path::kTwoPanels ? 2 : 1;
  const std::int64_t token_sets = ceil_div(args.n, panels * kPanelTokens);
  const auto slabs = static_cast<int>(ceil_div(args.k, kSlabColumns));
  const int across = std::min(slabs, kMaxWarps);
  const auto groups = static_cast<int>(ceil_div(args.m, kGroupRows));

  const auto token_pairs = static_cast<unsigned>(std::min<std::int64_t>(ceil_div(args.n, 2), kQuadLanes));
  const auto sum_lane_bits = static_cast<unsigned>(std::bit_width(token_pairs - 1));
  const int group_bytes = (across * panels * kQuads << sum_lane_bits) * int{sizeof(float4)};
  constexpr int kWarpBytes = kStages * sizeof(Tile);
  const int most_groups = (shared_limit - kMaxWarps * kWarpBytes) / group_bytes;
  constexpr int kStartCost = 2 * kMaxWarps;  // Of a thread block, in the time that one tile takes.
  const int share =
      choose_groups_per_block({args.l * token_sets, groups, most_groups, slabs, kStartCost}, multiprocessors);
  const int down = std::min(kMaxWarps / across, share);

  const Plan plan{
      .args = args,
      .first_token_set = 0,
      .scale_steps = path == Path::kAnyLayout ? ScaleSteps{} : scale_steps_of(args),
      .scales_in_row = count_scales(args),
      .groups = static_cast<unsigned>(groups),
      .slabs = static_cast<unsigned>(slabs),
      .block_groups = static_cast<unsigned>(share),
      .sum_lane_bits = sum_lane_bits,
  };
  const int shared_bytes = across * down * kWarpBytes + share * group_bytes;
  return {plan, static_cast<unsigned>(ceil_div(groups, share)), token_sets, dim3(kWarpSize, across, down),
          static_cast<std::size_t>(shared_bytes)};
}

// Groups are dealt to the thread blocks in turn, so that the whole grid moves through memory in order.
__device__ __forceinline__ unsigned group_of(unsigned index) { return index * gridDim.x + blockIdx.x; }

__device__ __forceinline__ unsigned own_quad() { return threadIdx.x / kQuadLanes; }

__device__ __forceinline__ unsigned lane_in_quad() { return threadIdx.x % kQuadLanes; }

template <int Panels>
__device__ __forceinline__ std::int64_t first_token(const Plan& plan) {
  return (plan.first_token_set + blockIdx.z) * Panels * kPanelTokens;
}

}  // namespace fp4check::kernels::tokens
