// One slab of b on its way into a warp's registers. Each lane decodes one chunk, and they pool the results.
#pragma once

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/decode.cuh"
#include "../common/reduce.cuh"
#include "chunk.cuh"
#include "plan.cuh"

namespace fp4check::kernels::exact {

static_assert(kSlabChunks == kWarpSize);

// A chunk's codes arrive in values[0] and scales, and are decoded in place.
struct SharedVector {
  BlockUnits values[2][kSlabChunks];
  int2 scales[kSlabChunks];

  __device__ void put(unsigned chunk, const ChunkUnits& units) {
    values[0][chunk] = units.values[0];
    values[1][chunk] = units.values[1];
    scales[chunk] = units.scales;
  }

  __device__ ChunkUnits get(unsigned chunk) const { return {{values[0][chunk], values[1][chunk]}, scales[chunk]}; }
};

// `Ragged`: K may end inside the slab. What lies past the end is not read, and arrives as zeros.
template <bool Ragged>
__device__ __forceinline__ void request_vector(const Plan& plan, unsigned slab, SharedVector& pool) {
  const unsigned chunk = slab * kSlabChunks + threadIdx.x;
  const unsigned byte = chunk * kChunkBytes;
  const unsigned tile = chunk / 2;
  const unsigned tile_start = tile * plan.sfb_tile_stride;
  const int bytes_left = ceil_div(plan.k, 2) - static_cast<int>(byte);
  const int blocks_left = ceil_div(plan.k, kBlockSize) - static_cast<int>(tile * kTileColumns);
  copy_16_async(shared_address(&pool.values[0][threadIdx.x]), plan.b.start() + byte,
                Ragged ? valid_bytes(bytes_left, kChunkBytes) : kChunkBytes);
  copy_4_async(shared_address(&pool.scales[threadIdx.x]), plan.sfb.start() + tile_start,
               Ragged ? valid_bytes(blocks_left, kTileColumns) : kTileColumns);
  commit_copies();
}

// A zero in b's spare nibble cancels the one in each row of a.
__device__ __forceinline__ void clear_spare_nibble(int k, unsigned slab, SharedVector& pool) {
  const auto byte = static_cast<unsigned>(k / 2);
  if (k % 2 == 0 || byte / kChunkBytes != slab * kSlabChunks + threadIdx.x) return;
  pool.values[0][threadIdx.x].words[byte % kChunkBytes / 4] &= (1 << (k % 8 * 4)) - 1;
}

// What a lane needs: every eighth chunk.
struct LaneVector {
  ChunkUnits chunks[kLaneChunks];
  bool nan;
};

// Once the copies of request_vector have arrived.
__device__ __forceinline__ LaneVector decode_vector(const ValueDecoder& decoder, SharedVector& pool) {
  const BlockUnits codes = pool.values[0][threadIdx.x];
  const auto word = [&](int index) { return static_cast<unsigned>(codes.words[index]); };
  const auto scales = static_cast<std::uint16_t>(pool.scales[threadIdx.x].x >> (threadIdx.x % 2 * 16));
  bool nan = false;
  pool.put(threadIdx.x, decode_chunk(decoder, {{word(0), word(1), word(2), word(3)}, scales}, nan));
  __syncwarp();
  LaneVector vector;
#pragma unroll
  for (unsigned i = 0; i < kLaneChunks; ++i) vector.chunks[i] = pool.get(threadIdx.x % kRowLanes + i * kRowLanes);
  vector.nan = __any_sync(kWholeWarp, static_cast<int>(nan)) != 0;
  __syncwarp();
  return vector;
}

}  // namespace fp4check::kernels::exact
