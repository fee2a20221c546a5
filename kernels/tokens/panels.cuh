// One slab of eight tokens, from global memory into a warp's registers.
#pragma once

#include <cstdint>

#include "../common/addressing.hpp"
#include "plan.cuh"

namespace fp4check::kernels::tokens {

inline constexpr int kLaneColumns = kChunkColumns / kQuadLanes;

// A lane's eight numbers of a chunk, as the pairs (0, 4), (1, 5), (2, 6) and (3, 7). That is the order in which weights
// are cheapest to decode, and any order of k will do that both operands have.
struct Pairs {
  std::uint32_t words[kLaneColumns / 2];
};

// A quad has one token.
struct LanePanel {
  Pairs chunks[kSlabChunks];
};

template <bool Aligned>
__device__ __forceinline__ Pairs load_pairs(const fp4check_gemv_args& args, const std::uint8_t* token, int column) {
  const auto k = static_cast<int>(args.k);
  if constexpr (Aligned) {
    const uint4 words = column < k ? __ldg(reinterpret_cast<const uint4*>(token + 2 * std::int64_t{column})) : uint4{};
    return {{__byte_perm(words.x, words.z, 0x5410), __byte_perm(words.x, words.z, 0x7632),
             __byte_perm(words.y, words.w, 0x5410), __byte_perm(words.y, words.w, 0x7632)}};
  } else {
    Pairs pairs{};
#pragma unroll
    for (int i = 0; i < kLaneColumns; ++i) {
      const auto* number = reinterpret_cast<const std::uint16_t*>(token + (column + i) * args.b.col_stride);
      if (column + i < k) pairs.words[i % 4] |= std::uint32_t{__ldg(number)} << (i / 4 * 16);
    }
    return pairs;
  }
}

// Columns past the end are zeros. A token past the last one repeats it, and its sums are dropped.
template <bool Aligned>
__device__ __forceinline__ LanePanel load_panel(const Plan& plan, std::int64_t first, unsigned slab) {
  const fp4check_tensor& b = plan.args.b;
  const std::int64_t index = min(first + own_quad(), plan.args.n - 1);
  const auto* token = static_cast<const std::uint8_t*>(b.data) + blockIdx.y * b.batch_stride + index * b.row_stride;
  const auto column = static_cast<int>(slab * kSlabColumns + lane_in_quad() * kLaneColumns);
  LanePanel panel;
#pragma unroll
  for (int chunk = 0; chunk < kSlabChunks; ++chunk)
    panel.chunks[chunk] = load_pairs<Aligned>(plan.args, token, column + chunk * kChunkColumns);
  return panel;
}

}  // namespace fp4check::kernels::tokens
