// A warp's tiles of weights on their way from global memory, through shared memory, into its registers.
#pragma once

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/pinned.cuh"
#include "plan.cuh"

namespace fp4check::kernels::tokens {

// Of the two rows of a lane's quad: its own eight values of each chunk, and all the scales.
struct LaneCodes {
  std::uint32_t values[2][kSlabChunks];
  uint4 scales[2];
};

template <typename Copier>
class TileReader {
 public:
  __device__ TileReader(const Plan& plan, Tile* stages)
      : copier_(plan), stages_(pinned(shared_address(stages))), slab_(threadIdx.y), group_(group_of(threadIdx.z)) {
#pragma unroll 1
    for (int stage = 0; stage < kStages; ++stage) request_next(plan);
  }

  // Waits for the next tile, and hands its stage to a later one. Lanes read what others copied, hence the barriers.
  __device__ LaneCodes take(const Plan& plan) {
    wait_for_copies<kStages - 1>();
    __syncwarp();
    LaneCodes codes;
    const SharedAddress tile = stages_ + stage_;
    const SharedAddress own_row =
        tile + threadIdx.x % kGroupRows * kTileRowBytes + threadIdx.x / kGroupRows * kChunkBytes;
#pragma unroll
    for (int chunk = 0; chunk < kSlabChunks; chunk += 2) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(codes.values[0][chunk]), "=r"(codes.values[1][chunk]), "=r"(codes.values[0][chunk + 1]),
                     "=r"(codes.values[1][chunk + 1])
                   : "r"(own_row + chunk * kChunkBytes)
                   : "memory");
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const SharedAddress scales = tile + (half * kQuads + own_quad()) * kTileRowBytes + kSlabBytes;
      codes.scales[half] = copier_.realigned(shared_object<uint4>(scales));
    }
    __syncwarp();
    request_next(plan);
    return codes;
  }

 private:
  static constexpr unsigned kTileBytes = sizeof(Tile);

  __device__ void request_next(const Plan& plan) {
    if (slab_ < plan.slabs) copier_.copy(plan, slab_, group_, stages_ + stage_);
    commit_copies();
    stage_ = stage_ == (kStages - 1) * kTileBytes ? 0 : stage_ + kTileBytes;
    group_ += blockDim.z * gridDim.x;
    if (group_ < plan.groups) return;
    group_ = group_of(threadIdx.z);
    slab_ += blockDim.y;
  }

  Copier copier_;
  SharedAddress stages_;
  unsigned stage_ = 0;     // The offset of the one that is taken next.
  unsigned slab_, group_;  // Of the tile that is requested next.
};

}  // namespace fp4check::kernels::tokens
