// A warp's tiles of weights on their way from global memory, through shared memory, into its registers.
//
// One tile is in flight while the warp works on the one before. A deeper queue is slower: it delays the first tiles.
#pragma once

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/pinned.cuh"
#include "plan.cuh"

namespace fp4check::kernels::tokens {

// Of the two rows of a lane's quad: its own eight values for each step, and all the scales.
struct LaneCodes {
  std::uint32_t values[2][kSlabChunks];
  uint4 scales[2];
};

template <typename Copier, Share LaneShare>
class TileReader {
 public:
  __device__ TileReader(const Plan& plan, Tile& tile)
      : copier_(plan, tile),
        values_(pinned(own_values(tile))),
        scales_(pinned(shared_address(tile.row(own_quad()).scales))) {}

  __device__ void request(const Plan& plan, unsigned slab, unsigned group) const {
    copier_.copy(plan, slab, group);
    commit_copies();
  }

  // Waits for the tile, and leaves the buffer free for the next. Lanes read what others copied, hence the barriers.
  __device__ LaneCodes take() const {
    wait_for_copies<0>();
    __syncwarp();
    LaneCodes codes;
#pragma unroll
    for (int chunk = 0; chunk < kSlabChunks; chunk += 2) read_two_chunks(chunk, codes);
#pragma unroll
    for (int half = 0; half < 2; ++half)
      codes.scales[half] = copier_.realigned(shared_object<uint4>(scales_ + half * kQuads * kTileRowBytes));
    __syncwarp();
    return codes;
  }

 private:
  __device__ static SharedAddress own_values(Tile& tile) {
    if (LaneShare == Share::kBlocks) return shared_address(tile.row(own_quad()).values) + lane_in_quad() * kBlockBytes;
    return shared_address(&tile.row(threadIdx.x % kGroupRows).values[threadIdx.x / kGroupRows]);
  }

  __device__ void read_two_chunks(int chunk, LaneCodes& codes) const {
    const SharedAddress first = values_ + chunk * kChunkBytes;
    if constexpr (LaneShare == Share::kBlocks) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint2 block = shared_object<uint2>(first + half * kQuads * kTileRowBytes);
        codes.values[half][chunk] = block.x;
        codes.values[half][chunk + 1] = block.y;
      }
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(codes.values[0][chunk]), "=r"(codes.values[1][chunk]), "=r"(codes.values[0][chunk + 1]),
                     "=r"(codes.values[1][chunk + 1])
                   : "r"(first)
                   : "memory");
    }
  }

  Copier copier_;
  SharedAddress values_, scales_;  // Where this lane reads.
};

}  // namespace fp4check::kernels::tokens
