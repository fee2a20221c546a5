// One slab of a on its way from global memory, through shared memory, into a warp's registers, group by group.
//
// One group is in flight while the warp works on the one before. That keeps memory busy; a deeper queue is slower,
// since it delays the first groups and bunches up the last.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/pinned.cuh"
#include "chunk.cuh"
#include "plan.cuh"

namespace fp4check::kernels::exact {

// Rows are taken in the order of their slots in the scale tiles, so that a group's scales lie together.
template <int Layout>
__device__ __forceinline__ unsigned row_in_slot(unsigned slot) {
  return Layout == FP4CHECK_SWIZZLE_128X4 ? (slot & ~127U) | (slot & 3U) << 5 | (slot >> 2 & 31U) : slot;
}

struct alignas(128) SharedGroup {
  uint4 values[kGroupRows][kSlabChunks];
  std::uint16_t scales[kGroupRows][kSlabChunks];
};

// A lane's share of its row: every eighth chunk.
struct LaneCodes {
  Chunk chunks[kLaneChunks];
};

// `Ragged`: K may end inside the slab. What lies past the end is not read, and arrives as zeros.
template <int Layout, bool Ragged>
class SlabReader {
 public:
  __device__ SlabReader(const Plan& plan, unsigned slab, const SharedGroup& buffer) {
    const unsigned lane = threadIdx.x % kRowLanes;
    const unsigned row = threadIdx.x / kRowLanes;
    const unsigned byte = slab * kSlabBytes + lane * kChunkBytes;
    const unsigned tile = slab * kSlabTiles + lane;
    const unsigned tile_start = tile * kTileStride;
    values_ = pinned(plan.a.start() + byte);
    scales_ = pinned(plan.sfa.start() + tile_start);
    shared_values_ = pinned(shared_address(&buffer.values[row][lane]));
    shared_tiles_ = pinned(shared_address(buffer.scales[row]) + lane * kTileColumns);
    shared_scales_ = pinned(shared_address(&buffer.scales[row][lane]));
    bytes_left_ = ceil_div(plan.k, 2) - static_cast<int>(byte);
    blocks_left_ = ceil_div(plan.k, kBlockSize) - static_cast<int>(tile * kTileColumns);
    whole_ = !Ragged || static_cast<int>((slab + 1) * kSlabBytes) <= ceil_div(plan.k, 2);
  }

  // Starts to copy this lane's row, unless its group lies past the last one.
  __device__ void request(const Plan& plan, unsigned slot) const {
    if (slot < plan.slots) {
      const Sources sources = sources_of(plan, slot);
      if (whole_) {
        copy<true>(sources);
      } else {
        copy<false>(sources);
      }
    }
    commit_copies();
  }

  // Waits for the row, and leaves the buffer free for the next. Lanes read what others copied, hence the barriers.
  __device__ LaneCodes take() const {
    wait_for_copies<0>();
    __syncwarp();
    LaneCodes codes;
#pragma unroll
    for (int i = 0; i < kLaneChunks; ++i) {
      codes.chunks[i].values = shared_object<uint4>(shared_values_ + i * kRowLanes * kChunkBytes);
      codes.chunks[i].scales = shared_object<std::uint16_t>(shared_scales_ + i * kRowLanes * 2);
    }
    __syncwarp();
    return codes;
  }

 private:
  static constexpr int kTileStride = tile_stride(Layout);
  static constexpr unsigned kTileRows = kTileStride / kTileColumns;

  struct Sources {
    const std::uint8_t* values;
    const std::uint8_t* scales;
  };

  // A slot that only pads a group reads the last row, and its total is dropped.
  __device__ Sources sources_of(const Plan& plan, unsigned slot) const {
    const unsigned row = min(row_in_slot<Layout>(slot), plan.last_row);
    const unsigned scale_slot = Layout == FP4CHECK_LINEAR ? row : slot;
    const unsigned in_tile = scale_slot % kTileRows * kTileColumns;
    return {values_ + std::uint64_t{row} * plan.a_row_stride,
            scales_ + std::uint64_t{scale_slot / kTileRows} * plan.sfa_band_stride + in_tile};
  }

  // Whole pieces take a third of the instructions.
  template <bool Whole>
  __device__ void copy(const Sources& sources) const {
#pragma unroll
    for (int tile = 0; tile < kSlabTiles; tile += kRowLanes) {
      const int valid = Whole ? kTileColumns : valid_bytes(blocks_left_ - tile * kTileColumns, kTileColumns);
      const int start = tile * kTileStride;
      copy_4_async(shared_tiles_ + tile * kTileColumns, sources.scales + start, valid);
    }
#pragma unroll
    for (int byte = 0; byte < kSlabBytes; byte += kRowLanes * kChunkBytes) {
      const int valid = Whole ? kChunkBytes : valid_bytes(bytes_left_ - byte, kChunkBytes);
      copy_16_async(shared_values_ + byte, sources.values + byte, valid);
    }
  }

  const std::uint8_t* values_;  // This lane's start in the batch's first row.
  const std::uint8_t* scales_;
  SharedAddress shared_values_;
  SharedAddress shared_tiles_;   // A lane copies scales four at a time,
  SharedAddress shared_scales_;  // and reads them two at a time.
  int bytes_left_;
  int blocks_left_;
  bool whole_;
};

}  // namespace fp4check::kernels::exact
