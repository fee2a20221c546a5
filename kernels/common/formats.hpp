// The number formats, for host and device code alike.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#ifdef __CUDACC__
#define FP4CHECK_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define FP4CHECK_HOST_DEVICE inline
#endif

namespace fp4check::kernels {

inline constexpr int kBlockSize = 16;  // Elements that share one scale.
inline constexpr int kBlockBytes = kBlockSize / 2;
inline constexpr int kValueFractionBits = 1;  // An E2M1 value is a whole number of 2^-1,
inline constexpr int kScaleFractionBits = 9;  // and an E4M3 scale of 2^-9.
inline constexpr int kTermFractionBits = 2 * (kValueFractionBits + kScaleFractionBits);

template <typename Integer>
FP4CHECK_HOST_DEVICE constexpr Integer ceil_div(Integer count, int step) {
  return (count + step - 1) / step;
}

// Twice the E2M1 value in the low nibble of `code`: -12 to 12.
FP4CHECK_HOST_DEVICE constexpr int value_units(unsigned code) {
  const int magnitude = static_cast<int>(0xC8643210U >> (4 * (code & 7U)) & 15U);
  return (code & 8U) != 0 ? -magnitude : magnitude;
}

FP4CHECK_HOST_DEVICE constexpr bool is_nan_scale(unsigned code) { return (code & 0x7FU) == 0x7FU; }

// 512 times the E4M3 scale in the low byte of `code`. A NaN gives a number, so ask is_nan_scale too.
FP4CHECK_HOST_DEVICE constexpr int scale_units(unsigned code) {
  const unsigned exponent = code >> 3 & 15U;
  const unsigned mantissa = code & 7U;
  const int magnitude = static_cast<int>(exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1));
  return (code & 0x80U) != 0 ? -magnitude : magnitude;
}

FP4CHECK_HOST_DEVICE constexpr bool is_float(std::int32_t type) {
  return type == FP4CHECK_F16 || type == FP4CHECK_BF16 || type == FP4CHECK_F32;
}

FP4CHECK_HOST_DEVICE constexpr int float_bytes(std::int32_t type) { return type == FP4CHECK_F32 ? 4 : 2; }

}  // namespace fp4check::kernels
