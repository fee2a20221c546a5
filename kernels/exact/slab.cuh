// One slab of one row on its way from global memory, through shared memory, into the registers of eight lanes.
#pragma once

#include <cuda_fp16.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/decode.cuh"
#include "plan.cuh"
#include "row_sum.cuh"

namespace fp4check::kernels::exact {

// Makes the compiler keep a value in its register. It would otherwise work addresses out anew inside the main loop.
__device__ __forceinline__ unsigned pinned(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ const std::uint8_t* pinned(const std::uint8_t* pointer) {
  asm volatile("" : "+l"(pointer));
  return pointer;
}

template <int Rows>
struct alignas(128) SharedSlab {
  uint4 values[Rows][kSlabChunks];
  std::uint16_t scales[Rows][kSlabChunks];
};

// Where a lane starts in a SharedSlab. It copies scales four at a time, and reads them two at a time.
struct Place {
  SharedAddress values, copied_scales, read_scales;

  __device__ Place operator+(unsigned bytes) const {
    return {values + bytes, copied_scales + bytes, read_scales + bytes};
  }
};

template <int Rows>
__device__ __forceinline__ Place place_in(const SharedSlab<Rows>& buffer, unsigned row, int lane) {
  const SharedAddress scales = shared_address(buffer.scales[row]);
  return {pinned(shared_address(&buffer.values[row][lane])), pinned(scales + lane * kTileColumns),
          pinned(shared_address(&buffer.scales[row][lane]))};
}

// Where a lane starts in global memory.
struct Source {
  const std::uint8_t* values;
  const std::uint8_t* scales;
  int tile_stride;
};

// In the first row of this thread block's batch.
__device__ __forceinline__ Source locate(const fp4check_tensor& values, const fp4check_tensor& scales, int tile_stride,
                                         int slab, int lane) {
  const int byte = slab * kSlabBytes + lane * kChunkBytes;
  const int tile_start = (slab * (kSlabBlocks / kTileColumns) + lane) * tile_stride;
  return {pinned(static_cast<const std::uint8_t*>(values.data) + blockIdx.y * values.batch_stride + byte),
          pinned(static_cast<const std::uint8_t*>(scales.data) + blockIdx.y * scales.batch_stride + tile_start),
          tile_stride};
}

// How much of a row is left from a lane's start.
struct Extent {
  bool whole;  // The row covers the slab.
  int bytes, blocks;
};

__device__ __forceinline__ Extent extent_of(const Plan& plan, int slab, int lane) {
  return {slab < plan.whole_slabs, plan.row_bytes - slab * kSlabBytes - lane * kChunkBytes,
          plan.row_blocks - slab * kSlabBlocks - lane * kTileColumns};
}

template <bool Whole>
__device__ __forceinline__ void copy_pieces(const Place& place, const Source& source, const Extent& extent) {
#pragma unroll
  for (int block = 0; block < kSlabBlocks; block += kRowLanes * kTileColumns) {
    const int offset = block / kTileColumns * source.tile_stride;
    const int valid = Whole ? kTileColumns : min(max(extent.blocks - block, 0), kTileColumns);
    copy_4_async(place.copied_scales + block, source.scales + offset, valid);
  }
#pragma unroll
  for (int byte = 0; byte < kSlabBytes; byte += kRowLanes * kChunkBytes) {
    const int valid = Whole ? kChunkBytes : min(max(extent.bytes - byte, 0), kChunkBytes);
    copy_16_async(place.values + byte, source.values + byte, valid);
  }
}

// What lies past the row's end is not read, and arrives as zeros. Whole pieces take a third of the instructions.
__device__ __forceinline__ void copy_row(const Place& place, const Source& source, const Extent& extent) {
  if (extent.whole) {
    copy_pieces<true>(place, source, extent);
  } else {
    copy_pieces<false>(place, source, extent);
  }
}

// A lane's share: every eighth chunk.
struct LaneCodes {
  uint4 values[kLaneChunks];
  std::uint16_t scales[kLaneChunks];
};

// Waits for the row, and leaves its place free for the next copy. Lanes read what others copied, hence the barriers.
template <int Pending>
__device__ __forceinline__ LaneCodes take_row(const Place& place) {
  wait_for_copies<Pending>();
  __syncwarp();
  LaneCodes codes;
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    codes.values[i] = shared_object<uint4>(place.values + i * kRowLanes * kChunkBytes);
    codes.scales[i] = shared_object<std::uint16_t>(place.read_scales + i * kRowLanes * 2);
  }
  __syncwarp();
  return codes;
}

// A lane's share of one slab of b, decoded.
struct LaneVector {
  BlockUnits values[kLaneChunks][2];
  int scales[kLaneChunks][2];
  __half2 scale_sum;  // Too small to overflow, so it is NaN only if a scale is.
};

__device__ __forceinline__ LaneVector decode_vector(const ValueDecoder& decoder, const LaneCodes& codes) {
  LaneVector vector{};
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    const __half2 scales = decode_scales(codes.scales[i]);
    vector.values[i][0] = decoder.decode({codes.values[i].x, codes.values[i].y});
    vector.values[i][1] = decoder.decode({codes.values[i].z, codes.values[i].w});
    vector.scales[i][0] = to_units(scales.x);
    vector.scales[i][1] = to_units(scales.y);
    vector.scale_sum = __hadd2(vector.scale_sum, scales);
  }
  return vector;
}

__device__ __forceinline__ RowSum dot(const ValueDecoder& decoder, const LaneCodes& codes, const LaneVector& vector) {
  std::uint64_t units = 0;
  __half2 scale_sum = vector.scale_sum;
#pragma unroll
  for (int i = 0; i < kLaneChunks; ++i) {
    const __half2 scales = decode_scales(codes.scales[i]);
    const int first = decoder.dot({codes.values[i].x, codes.values[i].y}, vector.values[i][0]);
    const int second = decoder.dot({codes.values[i].z, codes.values[i].w}, vector.values[i][1]);
    units += scale_dot(first, vector.scales[i][0], to_units(scales.x));
    units += scale_dot(second, vector.scales[i][1], to_units(scales.y));
    scale_sum = __hadd2(scale_sum, scales);
  }
  return {units, !__hbeq2(scale_sum, scale_sum)};
}

}  // namespace fp4check::kernels::exact
