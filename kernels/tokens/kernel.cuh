// Each warp sums its slabs of a group into shared memory, and then the thread block adds up the warps' parts in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "../common/store.cuh"
#include "copiers.cuh"
#include "halves.cuh"
#include "panels.cuh"
#include "plan.cuh"
#include "tiles.cuh"

namespace fp4check::kernels::tokens {

__device__ __forceinline__ Sums plus(Sums left, Sums right) {
  return {left.x + right.x, left.y + right.y, left.z + right.z, left.w + right.w};
}

// The parts are laid out by the group, the pair of tokens, the warp across and the quad. Each pair has the quads in
// an order of its own, so that neither the warps that write nor those that read meet in a bank.
__device__ __forceinline__ unsigned place_in_pair(unsigned quad, unsigned pair) { return quad ^ pair % kQuadLanes * 2; }

__device__ __forceinline__ unsigned sums_in_pair() { return blockDim.y * kQuads; }

template <typename Product, int Panels, bool Aligned>
__device__ __forceinline__ void sum_slabs(const Plan& plan, Tile& tile, Sums* parts) {
  // Tokens come first, or they would wait behind every warp's weights.
  unsigned slab = threadIdx.y;
  RawPanel raw[Panels];
  load_panels<Product::kShare, Aligned>(plan, slab, raw);
  constexpr int kSlabScales = kSlabColumns / Product::kBlockColumns;
  using Copier = std::conditional_t<Aligned, AsyncCopier<kSlabScales>, GatheringCopier<kSlabScales>>;
  const TileReader<Copier, Product::kShare> reader(plan, tile);
  const unsigned first_group = pinned(group_of(threadIdx.z));
  reader.request(plan, slab, first_group);

  const bool has_sums = Panels > 1 || lane_in_quad() >> plan.pair_bits == 0;
  const unsigned own_part = ((threadIdx.z << plan.pair_bits) + lane_in_quad()) * sums_in_pair() + threadIdx.y * kQuads +
                            place_in_pair(own_quad(), lane_in_quad());
  const SharedAddress first_part = pinned(shared_address(parts + own_part));
#pragma unroll 1
  while (true) {
    LanePanel panels[Panels];
#pragma unroll
    for (int panel = 0; panel < Panels; ++panel) panels[panel] = in_pairs<Product::kShare>(raw[panel]);
    SharedAddress part = first_part;
    unsigned group = first_group;
#pragma unroll 1
    do {
      const LaneCodes codes = reader.take();
      group += plan.group_step;
      const bool is_last = group >= plan.groups;
      reader.request(plan, is_last ? slab + blockDim.y : slab, is_last ? first_group : group);
      Sums sums[Panels]{};
      Product::multiply(codes, panels, sums);
#pragma unroll
      for (int panel = 0; panel < Panels; ++panel) {
        Sums& kept = shared_object<Sums>(part + panel * kQuadLanes * sums_in_pair() * unsigned{sizeof(Sums)});
        if (has_sums && slab >= blockDim.y) sums[panel] = plus(kept, sums[panel]);
        if (has_sums) kept = sums[panel];
      }
      part += plan.part_step;
    } while (group < plan.groups);
    slab += blockDim.y;
    if (slab >= plan.slabs) break;
    load_panels<Product::kShare, Aligned>(plan, slab, raw);
  }
}

__device__ __forceinline__ float add_parts(const float* first, unsigned warps) {
  float total = *first;
#pragma unroll
  for (unsigned warp = 1; warp < kMaxWarps; ++warp) {
    if (warp < warps) total += first[std::size_t{warp} * kWarpSize];
  }
  return total;
}

// A warp takes one pair of tokens in one group at a time.
template <int Panels>
__device__ __forceinline__ void store_totals(const Plan& plan, const Sums* parts, float deficit, float alpha) {
  const unsigned units = plan.block_groups << plan.pair_bits;
  const unsigned row_in_group = threadIdx.x % kGroupRows, token_in_pair = threadIdx.x / kGroupRows;
#pragma unroll 1
  for (unsigned unit = threadIdx.z * blockDim.y + threadIdx.y; unit < units; unit += blockDim.z * blockDim.y) {
    const unsigned index = unit >> plan.pair_bits, pair = unit - (index << plan.pair_bits);
    const unsigned row = group_of(index) * kGroupRows + row_in_group;
    const unsigned token = first_token<Panels>() + 2 * pair + token_in_pair;
    if (row >= plan.rows || token >= plan.tokens) continue;
    const Sums& sums = parts[unit * sums_in_pair() + place_in_pair(row_in_group % kQuads, pair)];
    const float* part = &sums.x + (row_in_group / kQuads * 2 + token_in_pair);
    // The usual count, as a constant, needs no comparisons.
    const float total = blockDim.y == kMaxWarps ? add_parts(part, kMaxWarps) : add_parts(part, blockDim.y);
    store_output(plan.c, row, blockIdx.y, total * deficit * alpha, token);
  }
}

// `Aligned`: is_aligned holds. Otherwise the same numbers are gathered piece by piece.
template <typename Product, int Panels, bool Aligned>
__global__ void __launch_bounds__(kMaxWarps* kWarpSize, 1) tokens_gemv(const __grid_constant__ Plan plan) {
  extern __shared__ Tile tiles[];
  __builtin_assume(threadIdx.x < kWarpSize);
  auto* alpha = reinterpret_cast<float4*>(tiles + std::size_t{blockDim.y} * blockDim.z);
  Sums* parts = alpha + 1;
  // This joins the first warp's first tile. A load into a register would hold up every warp.
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0 && plan.alpha_pointer != nullptr)
    copy_4_async(shared_address(alpha), plan.alpha_pointer, sizeof(float));
  Tile& tile = tiles[threadIdx.z * blockDim.y + threadIdx.y];
  if (group_of(threadIdx.z) < plan.groups) sum_slabs<Product, Panels, Aligned>(plan, tile, parts);
  __syncthreads();
  store_totals<Panels>(plan, parts, Product::kDeficit, plan.alpha_pointer != nullptr ? alpha->x : plan.alpha);
}

}  // namespace fp4check::kernels::tokens
