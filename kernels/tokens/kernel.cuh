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

// The parts are laid out by the warp across, the group, the panel, the quad and the lane.
template <int Panels>
__device__ __forceinline__ unsigned sums_in_group(const Plan& plan) {
  return Panels * kQuads << plan.sum_lane_bits;
}

template <typename Product, int Panels, bool Aligned>
__device__ __forceinline__ void sum_slabs(const Plan& plan, Tile* stages, Sums* parts) {
  constexpr int kSlabScales = kSlabColumns / Product::kBlockColumns;
  TileReader<std::conditional_t<Aligned, AsyncCopier<kSlabScales>, GatheringCopier<kSlabScales>>> reader(plan, stages);
  const bool has_sums = Panels > 1 || lane_in_quad() >> plan.sum_lane_bits == 0;
  parts += (threadIdx.y * plan.block_groups + threadIdx.z) * sums_in_group<Panels>(plan) +
           (own_quad() << plan.sum_lane_bits) + lane_in_quad();
#pragma unroll 1
  for (unsigned slab = threadIdx.y; slab < plan.slabs; slab += blockDim.y) {
    LanePanel panels[Panels];
#pragma unroll
    for (int panel = 0; panel < Panels; ++panel)
      panels[panel] = load_panel<Aligned>(plan, first_token<Panels>(plan) + panel * kPanelTokens, slab);
    Sums* part = parts;
#pragma unroll 1
    for (unsigned group = group_of(threadIdx.z); group < plan.groups; group += blockDim.z * gridDim.x) {
      Sums sums[Panels]{};
      Product::multiply(reader.take(plan), panels, sums);
#pragma unroll
      for (int panel = 0; panel < Panels; ++panel) {
        Sums& kept = part[std::ptrdiff_t{panel} * kWarpSize];
        if (has_sums) kept = slab == threadIdx.y ? sums[panel] : plus(kept, sums[panel]);
      }
      part += blockDim.z * sums_in_group<Panels>(plan);
    }
  }
}

template <int Panels>
__device__ __forceinline__ void store_totals(const Plan& plan, const Sums* parts, float deficit, float alpha) {
  const fp4check_gemv_args& args = plan.args;
  const unsigned count = plan.block_groups * sums_in_group<Panels>(plan);
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * kWarpSize + threadIdx.x;
#pragma unroll 1
  for (unsigned index = thread; index < count; index += blockDim.z * blockDim.y * kWarpSize) {
    const unsigned quad = index >> plan.sum_lane_bits;
    const unsigned lane = index - (quad << plan.sum_lane_bits);
    const unsigned group = group_of(quad / (Panels * kQuads));
    if (group >= plan.groups) return;
    Sums total = parts[index];
#pragma unroll 5
    for (unsigned warp = 1; warp < blockDim.y; ++warp) total = plus(total, parts[warp * count + index]);
    const float totals[] = {total.x, total.y, total.z, total.w};
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      const std::int64_t row = group * kGroupRows + i / 2 * kQuads + quad % kQuads;
      const std::int64_t token = first_token<Panels>(plan) + (quad / kQuads % Panels * kPanelTokens + 2 * lane + i % 2);
      if (row < args.m && token < args.n) store_output(args.c, row, blockIdx.y, totals[i] * deficit * alpha, token);
    }
  }
}

// `Aligned`: is_aligned holds. Otherwise the same numbers are gathered piece by piece.
template <typename Product, int Panels, bool Aligned>
__global__ void __launch_bounds__(kMaxWarps* kWarpSize, 1) tokens_gemv(const __grid_constant__ Plan plan) {
  extern __shared__ Tile tiles[];
  auto* parts = reinterpret_cast<Sums*>(tiles + std::size_t{blockDim.y} * blockDim.z * kStages);
  const float alpha = plan.args.alpha_pointer == nullptr ? plan.args.alpha : __ldg(plan.args.alpha_pointer);
  const unsigned first_stage = (threadIdx.z * blockDim.y + threadIdx.y) * kStages;
  if (group_of(threadIdx.z) < plan.groups) sum_slabs<Product, Panels, Aligned>(plan, tiles + first_stage, parts);
  __syncthreads();
  store_totals<Panels>(plan, parts, Product::kDeficit, alpha);
}

}  // namespace fp4check::kernels::tokens
