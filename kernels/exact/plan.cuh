// How the streaming path cuts up a problem.
//
// A slab is 1,024 columns and a group is four rows. The groups of a batch are dealt in turn to its thread blocks, so
// that the whole grid moves through memory in order. A warp keeps one slab of b in registers and goes down the groups.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "../common/addressing.hpp"
#include "../common/arguments.hpp"
#include "../common/operand.cuh"
#include "../common/pieces.cuh"
#include "../common/reduce.cuh"
#include "../common/scale_rows.hpp"
#include "../common/waves.hpp"
#include "row_sum.cuh"

namespace fp4check::kernels::exact {

inline constexpr int kChunkBytes = sizeof(uint4);  // One copy: two blocks of values.
inline constexpr int kGroupRows = 4;
inline constexpr int kRowLanes = kWarpSize / kGroupRows;
inline constexpr int kLaneChunks = 4;
inline constexpr int kSlabChunks = kRowLanes * kLaneChunks;
inline constexpr int kSlabBytes = kSlabChunks * kChunkBytes;
inline constexpr int kSlabBlocks = kSlabBytes / kBlockBytes;
inline constexpr int kSlabTiles = kSlabBlocks / kTileColumns;
inline constexpr int kSlabColumns = kSlabBlocks * kBlockSize;
inline constexpr int kMaxWarps = 16;
inline constexpr int kMaxGroups = 256;  // Of one thread block, whose shared memory holds a total for each row.

// In the order in which the kernel needs them.
struct Plan {
  Operand a;
  unsigned a_row_stride;
  unsigned last_row;
  unsigned last_lead_byte;   // Of a row, in the slabs that the warps begin with.
  unsigned sfa_band_stride;  // From one row of scale tiles to the next.
  Operand sfa, b, sfb;
  unsigned sfb_tile_stride;
  unsigned slots;        // The rows, and what pads them to whole groups or 128x4 tiles.
  unsigned block_slots;  // The most that one thread block gets.
  unsigned slabs;
  int k;
  double unit;
  fp4check_tensor c;
};

struct Launch {
  Plan plan;
  unsigned parts;  // Thread blocks for each batch.
  dim3 block;      // Lanes, warps across the slabs, warps down the groups.
};

// Linear scales are tiles too, one row high.
FP4CHECK_HOST_DEVICE constexpr int tile_stride(std::int32_t layout) {
  return layout == FP4CHECK_LINEAR ? kTileColumns : tile_bytes(layout);
}

inline bool has_packed_rows(const fp4check_tensor& tensor, std::int64_t rows, std::int64_t batches, int alignment) {
  constexpr std::int64_t kMaxStride = std::numeric_limits<unsigned>::max();
  return has_aligned_rows(tensor, rows, batches, alignment) &&
         (is_swizzled(tensor) || (tensor.col_stride == 1 && (rows == 1 || tensor.row_stride <= kMaxStride)));
}

inline bool can_stream(const fp4check_gemv_args& args) {
  return args.m <= std::numeric_limits<int>::max() && has_packed_rows(args.a, args.m, args.l, kChunkBytes) &&
         has_packed_rows(args.b, 1, args.l, kChunkBytes) && has_packed_rows(args.sfa, args.m, args.l, kTileColumns) &&
         has_packed_rows(args.sfb, 1, args.l, kTileColumns);
}

inline bool has_whole_chunks(const fp4check_gemv_args& args) { return args.k % kChunkColumns == 0 && can_stream(args); }

inline Launch plan_launch(const fp4check_gemv_args& args, int multiprocessors) {
  const auto k = static_cast<int>(args.k);
  const int slabs = ceil_div(k, kSlabColumns);
  // A 128x4 tile interleaves its rows, and groups follow that order, so all of the last tile must be visited.
  const std::int64_t rows = args.sfa.layout == FP4CHECK_SWIZZLE_128X4 ? ceil_div(args.m, 128) * 128 : args.m;
  const auto groups = static_cast<int>(ceil_div(rows, kGroupRows));
  constexpr int kStartCost = 2 * kMaxWarps;  // Of a thread block, in the time that one slab of one group takes.
  const int share = choose_groups_per_block({args.l, groups, kMaxGroups, slabs, kStartCost}, multiprocessors);
  const int across = ceil_div(slabs, ceil_div(slabs, kMaxWarps));
  const int parts = ceil_div(groups, share);
  const unsigned slots = static_cast<unsigned>(groups) * kGroupRows;
  const Plan plan{
      .a = operand_of(args.a),
      .a_row_stride = static_cast<unsigned>(args.a.row_stride),
      .last_row = static_cast<unsigned>(args.m - 1),
      .last_lead_byte = static_cast<unsigned>(std::min(ceil_div(k, 2), across * kSlabBytes) - 1),
      .sfa_band_stride = ScaleRows(args.sfa, ceil_div(k, kBlockSize)).band,
      .sfa = operand_of(args.sfa),
      .b = operand_of(args.b),
      .sfb = operand_of(args.sfb),
      .sfb_tile_stride = static_cast<unsigned>(tile_stride(args.sfb.layout)),
      .slots = slots,
      .block_slots = static_cast<unsigned>(share) * kGroupRows,
      .slabs = static_cast<unsigned>(slabs),
      .k = k,
      .unit = unit_value(args.alpha),
      .c = args.c,
  };
  return {plan, static_cast<unsigned>(parts), dim3(kWarpSize, across, std::min(kMaxWarps / across, share))};
}

}  // namespace fp4check::kernels::exact
