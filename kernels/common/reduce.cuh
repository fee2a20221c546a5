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

}  // namespace fp4check::kernels
