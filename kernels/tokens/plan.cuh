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

#include "../common/operand.cuh"
#include "../common/pieces.cuh"
#include "../common/reduce.cuh"
#include "../common/scale_rows.hpp"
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

// The scales also pad a row, so that eight rows begin in different banks.
struct TileRow {
  uint4 values[kSlabChunks];
  std::uint32_t scales[kQuadLanes];
};
inline constexpr unsigned kTileRowBytes = sizeof(TileRow);

struct Tile {
  // Four rows that follow each other lie two apart, as half a warp reads 32 bytes of each at once.
  __device__ static constexpr unsigned place_of(unsigned row) { return row / 8 * 8 + row % 4 * 2 + row / 4 % 2; }
  __device__ TileRow& row(unsigned index) { return rows[place_of(index)]; }

  TileRow rows[kGroupRows];
};

// In the order in which the kernel needs them. The strides are for arguments that is_aligned accepts.
struct Plan {
  Operand b;
  unsigned token_stride, tokens;
  unsigned whole_groups, whole_slabs;  // Those before the edges of the matrix.
  unsigned groups, slabs;
  unsigned a_row_stride;
  unsigned group_step, part_step;  // From one group of a warp to its next, and between their sums in bytes.
  Operand a, sfa;
  ScaleRows sfa_rows;
  unsigned sfa_half_stride, sfa_word_stride;  // To the second half of a group, and to a row's next four scales.
  unsigned pair_bits;                         // A thread block keeps the sums of 2^pair_bits pairs of tokens,
  unsigned block_groups;                      // in at most so many groups.
  unsigned rows;
  int k, scales_in_row;
  float alpha;
  const float* alpha_pointer;
  fp4check_tensor c;
  fp4check_gemv_args args;  // For all other arguments.
};

// How the lanes of a quad share two chunks: a block of 16 columns each, or a quarter of both chunks each.
enum class Share : std::uint8_t { kBlocks, kQuarters };

enum class Path : std::uint8_t { kOnePanel, kTwoPanels, kAnyLayout };

struct Launch {
  Plan plan;
  dim3 grid;   // Parts of the rows, batches, sets of tokens.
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
  constexpr std::int64_t kMost = std::numeric_limits<unsigned>::max();
  return longest <= kMost / (args.m + 128) && (args.n == 1 || args.b.row_stride <= kMost);
}

inline bool is_aligned(const fp4check_gemv_args& args) {
  return args.k % kChunkColumns == 0 && has_aligned_pieces(args.a, args.m, args.l, kChunkBytes) &&
         can_copy_scales(args) && has_32_bit_offsets(args) && has_aligned_rows(args.b, args.n, args.l, kChunkBytes) &&
         args.b.col_stride == float_bytes(args.b.type);
}

// A word of a skewed row's scales may reach past the slab.
inline unsigned count_whole_slabs(const fp4check_gemv_args& args) {
  const bool is_skewed = !has_aligned_pieces(args.sfa, args.m, args.l, kTileColumns);
  const std::int64_t reach = is_skewed ? (kTileColumns - 1) * kChunkColumns : 0;
  return static_cast<unsigned>(std::max<std::int64_t>(args.k - reach, 0) / kSlabColumns);
}

inline Path path_for(const fp4check_gemv_args& args) {
  if (!is_aligned(args)) return Path::kAnyLayout;
  return args.n > kPanelTokens ? Path::kTwoPanels : Path::kOnePanel;
}

// The tokens that one thread block takes.
inline int set_tokens(Path path) { return (path == Path::kTwoPanels ? 2 : 1) * kPanelTokens; }

inline Launch plan_launch(const fp4check_gemv_args& args, Path path, int multiprocessors, int shared_limit) {
  const std::int64_t token_sets = ceil_div(args.n, set_tokens(path));
  const auto slabs = static_cast<int>(ceil_div(args.k, kSlabColumns));
  const int across = std::min(slabs, kMaxWarps);
  const auto groups = static_cast<int>(ceil_div(args.m, kGroupRows));

  // With two panels every lane keeps its sums, even in a last launch of a few tokens.
  const std::int64_t kept = path == Path::kTwoPanels ? set_tokens(path) : std::min<std::int64_t>(args.n, kPanelTokens);
  const auto pair_bits = static_cast<unsigned>(std::bit_width(static_cast<unsigned>(kept - 1) / 2));
  const int group_bytes = (across * kQuads << pair_bits) * int{sizeof(float4)};
  constexpr int kWarpBytes = sizeof(Tile), kAlphaBytes = sizeof(float4);
  const int most_groups = (shared_limit - kMaxWarps * kWarpBytes - kAlphaBytes) / group_bytes;
  constexpr int kStartCost = 2 * kMaxWarps;  // Of a thread block, in the time that one tile takes.
  const int share =
      choose_groups_per_block({args.l * token_sets, groups, most_groups, slabs, kStartCost}, multiprocessors);
  const int down = std::min(kMaxWarps / across, share);
  const auto parts = static_cast<unsigned>(ceil_div(groups, share));

  const Plan plan{
      .b = operand_of(args.b),
      .token_stride = static_cast<unsigned>(args.b.row_stride),
      .tokens = static_cast<unsigned>(args.n),
      .whole_groups = static_cast<unsigned>(args.m / kGroupRows),
      .whole_slabs = count_whole_slabs(args),
      .groups = static_cast<unsigned>(groups),
      .slabs = static_cast<unsigned>(slabs),
      .a_row_stride = static_cast<unsigned>(args.a.row_stride),
      .group_step = parts * down,
      .part_step = static_cast<unsigned>(group_bytes * down),
      .a = operand_of(args.a),
      .sfa = operand_of(args.sfa),
      .sfa_rows = ScaleRows(args.sfa, count_scales(args)),
      .sfa_half_stride = static_cast<unsigned>(row_offset(args.sfa, kQuads, count_scales(args))),
      .sfa_word_stride = static_cast<unsigned>(word_stride(args.sfa)),
      .pair_bits = pair_bits,
      .block_groups = static_cast<unsigned>(share),
      .rows = static_cast<unsigned>(args.m),
      .k = static_cast<int>(args.k),
      .scales_in_row = count_scales(args),
      .alpha = args.alpha,
      .alpha_pointer = args.alpha_pointer,
      .c = args.c,
      .args = args,
  };
  const int shared_bytes = across * down * kWarpBytes + kAlphaBytes + share * group_bytes;
  return {plan, dim3(parts, static_cast<unsigned>(args.l), static_cast<unsigned>(token_sets)),
          dim3(kWarpSize, across, down), static_cast<std::size_t>(shared_bytes)};
}

// Groups are dealt to the thread blocks in turn, so that the whole grid moves through memory in order.
__device__ __forceinline__ unsigned group_of(unsigned index) { return index * gridDim.x + blockIdx.x; }

__device__ __forceinline__ unsigned own_quad() { return threadIdx.x / kQuadLanes; }

__device__ __forceinline__ unsigned lane_in_quad() { return threadIdx.x % kQuadLanes; }

template <int Panels>
__device__ __forceinline__ unsigned first_token() {
  return blockIdx.z * Panels * kPanelTokens;
}

}  // namespace fp4check::kernels::tokens
