// One slab of eight tokens, from global memory into a warp's registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../common/pinned.cuh"
#include "plan.cuh"

namespace fp4check::kernels::tokens {

inline constexpr int kLaneColumns = kChunkColumns / kQuadLanes;

// A lane's eight numbers of a step, as the pairs (0, 4), (1, 5), (2, 6) and (3, 7). That is the order in which weights
// are cheapest to decode, and any order of k will do that both operands have.
struct Pairs {
  std::uint32_t words[kLaneColumns / 2];
};

// A quad has one token. In a step it takes as many columns as a chunk has.
struct LanePanel {
  Pairs steps[kSlabChunks];
};

// As memory has it.
struct RawPanel {
  uint4 steps[kSlabChunks];
};

// Two steps make a line of 128 bytes, and the first load touches all four of its sectors: the L2 cache limits how
// many requests it takes, and every thread block asks for all tokens. For that, odd lanes load quarters out of order.
template <Share LaneShare>
__device__ __forceinline__ bool swaps_steps() {
  return LaneShare == Share::kQuarters && threadIdx.x % 2 != 0;
}

// Of this lane's load in the first two steps of a slab.
template <Share LaneShare>
__device__ __forceinline__ int first_column(int step) {
  const auto lane = static_cast<int>(lane_in_quad());
  if (LaneShare == Share::kBlocks) return lane * kBlockSize + step * kLaneColumns;
  return lane * kLaneColumns + (swaps_steps<LaneShare>() ? 1 - step : step) * kChunkColumns;
}

// A token past the last one repeats it, and its sums are dropped.
template <bool Aligned>
__device__ __forceinline__ const std::uint8_t* token_of_quad(const Plan& plan, unsigned first) {
  const std::uint64_t stride = Aligned ? plan.token_stride : plan.args.b.row_stride;
  return plan.b.start() + min(first + own_quad(), plan.tokens - 1) * stride;
}

__device__ __forceinline__ uint4 gather_numbers(const Plan& plan, const std::uint8_t* token, int column) {
  std::uint32_t words[kLaneColumns / 2]{};
#pragma unroll
  for (int i = 0; i < kLaneColumns; ++i) {
    const auto* number = reinterpret_cast<const std::uint16_t*>(token + (column + i) * plan.args.b.col_stride);
    if (column + i < plan.k) words[i / 2] |= std::uint32_t{__ldg(number)} << (i % 2 * 16);
  }
  return {words[0], words[1], words[2], words[3]};
}

// Columns past the end are zeros. `Whole`: the slab has none.
template <Share LaneShare, bool Aligned, bool Whole>
__device__ __forceinline__ RawPanel load_panel(const Plan& plan, unsigned first_of_panel, unsigned slab) {
  const std::uint8_t* token = token_of_quad<Aligned>(plan, first_of_panel);
  RawPanel panel;
#pragma unroll
  for (int parity = 0; parity < 2; ++parity) {
    const int first = static_cast<int>(slab * kSlabColumns) + first_column<LaneShare>(parity);
    const auto byte = 2 * static_cast<unsigned>(first);
    const auto* numbers = reinterpret_cast<const uint4*>(token + byte);
#pragma unroll
    for (int step = 0; step < kSlabChunks; step += 2) {
      const int column = first + step * kChunkColumns;
      if constexpr (Aligned) {
        panel.steps[step + parity] =
            Whole || column < plan.k ? __ldg(numbers + std::ptrdiff_t{step} * kQuadLanes) : uint4{};
      } else {
        panel.steps[step + parity] = gather_numbers(plan, token, column);
      }
    }
  }
  return panel;
}

template <Share LaneShare, bool Aligned, int Panels>
__device__ __forceinline__ void load_panels(const Plan& plan, unsigned slab, RawPanel (&panels)[Panels]) {
  const unsigned first = first_token<Panels>();
  if (Aligned && slab < plan.whole_slabs) {
#pragma unroll
    for (int i = 0; i < Panels; ++i)
      panels[i] = load_panel<LaneShare, Aligned, true>(plan, first + i * kPanelTokens, slab);
  } else {
#pragma unroll
    for (int i = 0; i < Panels; ++i)
      panels[i] = load_panel<LaneShare, Aligned, false>(plan, first + i * kPanelTokens, slab);
  }
}

template <Share LaneShare>
__device__ __forceinline__ LanePanel in_pairs(const RawPanel& raw) {
  LanePanel panel;
#pragma unroll
  for (int step = 0; step < kSlabChunks; ++step) {
    const uint4 own = raw.steps[step], other = raw.steps[step ^ 1];
    const uint4 words = swaps_steps<LaneShare>() ? other : own;
    panel.steps[step] = {{pinned(__byte_perm(words.x, words.z, 0x5410)), pinned(__byte_perm(words.x, words.z, 0x7632)),
                          pinned(__byte_perm(words.y, words.w, 0x5410)),
                          pinned(__byte_perm(words.y, words.w, 0x7632))}};
  }
  return panel;
}

}  // namespace fp4check::kernels::tokens
