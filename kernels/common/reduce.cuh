// Sums across the lanes of a warp.
#pragma once

namespace fp4check::kernels {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

// Each run of `Lanes` lanes gets its own total, in a fixed order. The whole warp must call it.
template <int Lanes, typename Number>
__device__ __forceinline__ Number sum_lanes(Number value) {
  static_assert(Lanes > 0 && kWarpSize % Lanes == 0, "A run must not straddle warps");
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(kWholeWarp, value, distance);
  return value;
}

// The same for four rows at once, in a third of the shuffles. A lane gets the total of row `lane % 4`.
template <int Lanes>
__device__ __forceinline__ float sum_four_rows(const float (&sums)[4], int lane) {
  static_assert(Lanes >= 4 && kWarpSize % Lanes == 0, "A run needs a lane for each row");
  // Two lanes split two rows between them.
  const auto trade = [lane](float first, float second, int distance) {
    const bool upper = (lane & distance) != 0;
    return (upper ? second : first) + __shfl_xor_sync(kWholeWarp, upper ? first : second, distance);
  };
  const float low = trade(sums[0], sums[1], 1);
  const float high = trade(sums[2], sums[3], 1);
  float total = trade(low, high, 2);
#pragma unroll
  for (int distance = 4; distance < Lanes; distance *= 2) total += __shfl_xor_sync(kWholeWarp, total, distance);
  return total;
}

}  // namespace fp4check::kernels
