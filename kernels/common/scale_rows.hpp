// Where a row of scales starts, in any layout and with no branch. Strides must fit 32 bits.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

#include "addressing.hpp"

namespace fp4check::kernels {

// A band is the rows of one tile, or a single linear row.
struct ScaleRows {
  unsigned next = 0;  // To the next row, among eight that begin at a multiple of eight.
  unsigned band = 0, band_bits = 0;
  unsigned in_band_mask = 0;

  ScaleRows(const fp4check_tensor& scales, int columns) : next(static_cast<unsigned>(row_offset(scales, 1, columns))) {
    if (scales.layout == FP4CHECK_SWIZZLE_128X4) band_bits = 7;
    if (scales.layout == FP4CHECK_SWIZZLE_8X4) band_bits = 3;
    band = static_cast<unsigned>(row_offset(scales, 1 << band_bits, columns));
    in_band_mask = (1U << band_bits) - 1;
  }

  FP4CHECK_HOST_DEVICE std::uint64_t offset_of(unsigned row) const {
    const unsigned in_band = row & in_band_mask;
    return std::uint64_t{row >> band_bits} * band + (in_band % 32 * next + in_band / 32 * kTileColumns);
  }
};

}  // namespace fp4check::kernels
