// The exact sum of a row, and its one rounding.
#pragma once

#include <fp4check/kernel.h>

#include <cmath>
#include <cstdint>

#include "../common/addressing.hpp"
#include "../common/decode.cuh"
#include "../common/load.cuh"
#include "../common/store.cuh"

namespace fp4check::kernels::exact {

struct RowSum {
  std::uint64_t units = 0;  // Of 2^-20, in two's complement: under a NaN scale it may wrap.
  bool nan = false;
};

// The first product fits 32 bits: 2,304 * 229,376 is less than 2^30.
__device__ __forceinline__ std::uint64_t scale_dot(int dot, int b_scale, int a_scale) {
  const auto scaled = static_cast<int>(static_cast<unsigned>(dot) * static_cast<unsigned>(b_scale));
  return static_cast<std::uint64_t>(std::int64_t{scaled} * a_scale);
}

// The blocks first, first + step and so on of one row, in any layout.
__device__ __forceinline__ RowSum sum_blocks(const fp4check_gemv_args& args, std::int64_t row, std::int64_t batch,
                                             int first, int step) {
  const auto k = static_cast<int>(args.k);
  const int blocks = ceil_div(k, kBlockSize);
  const std::uint8_t* a = row_start(args.a, row, batch, 0);
  const std::uint8_t* b = row_start(args.b, 0, batch, 0);
  const std::uint8_t* sfa = row_start(args.sfa, row, batch, blocks);
  const std::uint8_t* sfb = row_start(args.sfb, 0, batch, blocks);
  const ValueDecoder decoder;
  RowSum sum;
#pragma unroll 1
  for (int block = first; block < blocks; block += step) {
    const unsigned a_scale = __ldg(sfa + column_offset(args.sfa, block));
    const unsigned b_scale = __ldg(sfb + column_offset(args.sfb, block));
    const uint2 a_codes = load_block(a, args.a.col_stride, block, k);
    const uint2 b_codes = load_block(b, args.b.col_stride, block, k);
    sum.units += scale_dot(decoder.dot(a_codes, decoder.decode(b_codes)), scale_units(b_scale), scale_units(a_scale));
    sum.nan = sum.nan || is_nan_scale(a_scale) || is_nan_scale(b_scale);
  }
  return sum;
}

// What one unit of a sum adds to the output.
inline double unit_value(float alpha) { return std::ldexp(double{alpha}, -kTermFractionBits); }

// The product has up to 87 bits. Of the two doubles beside it, this takes the odd one, which rounds to a narrower type
// just as the whole product would.
__device__ __forceinline__ double multiply_rounding_to_odd(std::int64_t units, double unit) {
  constexpr std::uint64_t kLowMask = (1U << (53 - 24)) - 1;  // Times the 24 bits of alpha, these still fit a double.
  const std::uint64_t magnitude = units < 0 ? 0 - static_cast<std::uint64_t>(units) : units;
  const double factor = units < 0 ? -unit : unit;
  const double low = static_cast<unsigned>(magnitude & kLowMask) * factor;
  const auto high = static_cast<double>(magnitude & ~kLowMask);
  const double below = __fma_rd(high, factor, low);
  const double above = __fma_ru(high, factor, low);
  return (__double2loint(below) & 1) != 0 ? below : above;
}

__device__ __forceinline__ void store_sum(const fp4check_tensor& c, std::int64_t row, std::int64_t batch, RowSum sum,
                                          double unit) {
  if (sum.nan) {
    store_nan(c, row, batch);
  } else {
    store_output(c, row, batch, multiply_rounding_to_odd(static_cast<std::int64_t>(sum.units), unit));
  }
}

}  // namespace fp4check::kernels::exact
