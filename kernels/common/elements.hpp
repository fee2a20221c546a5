// Reads the elements of a row in any format and layout, one at a time.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>
#include <cstring>

#include "addressing.hpp"

namespace fp4check::kernels {

FP4CHECK_HOST_DEVICE float float_from_bits(std::uint32_t bits) {
  float number = 0;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

inline constexpr std::uint32_t kNanBits = 0x7FC00000U;

FP4CHECK_HOST_DEVICE float decode_e2m1(unsigned code) {
  return static_cast<float>(value_units(code)) * (1.0F / (1 << kValueFractionBits));
}

FP4CHECK_HOST_DEVICE float decode_e4m3(unsigned code) {
  return is_nan_scale(code) ? float_from_bits(kNanBits)
                            : static_cast<float>(scale_units(code)) * (1.0F / (1 << kScaleFractionBits));
}

// The code is fp32's exponent field, except that 0 is 2^-127, a subnormal, and 255 is NaN.
FP4CHECK_HOST_DEVICE float decode_e8m0(unsigned code) {
  if (code == 0) return float_from_bits(1U << 22);
  return float_from_bits(code == 0xFF ? kNanBits : code << 23);
}

// The biases of fp32 and fp16 differ by 112.
FP4CHECK_HOST_DEVICE float decode_f16(unsigned bits) {
  const std::uint32_t moved = (bits & 0x8000U) << 16 | (bits & 0x7FFFU) << 13;
  if ((bits & 0x7C00U) == 0x7C00U) return float_from_bits(moved | 0x7F800000U);
  if ((bits & 0x7C00U) != 0) return float_from_bits(moved + (112U << 23));
  return static_cast<float>(bits & 0x3FFU) * ((bits & 0x8000U) != 0 ? -0x1p-24F : 0x1p-24F);
}

class ElementReader {
 public:
  FP4CHECK_HOST_DEVICE ElementReader(const fp4check_tensor& values, const fp4check_tensor& scales, std::int64_t row,
                                     std::int64_t batch, int k)
      : values_(values),
        scales_(scales),
        block_bits_(scales.type == FP4CHECK_E8M0 ? 5 : 4),
        first_value_(row_start(values, row, batch, 0)),
        first_scale_(scales.data == nullptr ? nullptr : row_start(scales, row, batch, ceil_div(k, 1 << block_bits_))) {}

  // That of the block which holds column j.
  FP4CHECK_HOST_DEVICE float scale(int j) const {
    if (first_scale_ == nullptr) return 1;
    const unsigned code = first_scale_[column_offset(scales_, j >> block_bits_)];
    return scales_.type == FP4CHECK_E8M0 ? decode_e8m0(code) : decode_e4m3(code);
  }

  // Calls visit(j, value) for the columns from `first` up to `last`.
  template <typename Visit>
  FP4CHECK_HOST_DEVICE void for_each_value(int first, int last, Visit visit) const {
    const auto each = [&](auto decode) {
      for (int j = first; j < last; ++j) visit(j, decode(j));
    };
    switch (values_.type) {
      case FP4CHECK_E2M1X2:
        each([&](int j) { return decode_e2m1(column<std::uint8_t>(j >> 1) >> (j & 1) * 4); });
        break;
      case FP4CHECK_E4M3: each([&](int j) { return decode_e4m3(column<std::uint8_t>(j)); }); break;
      case FP4CHECK_F16: each([&](int j) { return decode_f16(column<std::uint16_t>(j)); }); break;
      case FP4CHECK_BF16:
        each([&](int j) { return float_from_bits(std::uint32_t{column<std::uint16_t>(j)} << 16); });
        break;
      default: each([&](int j) { return column<float>(j); });
    }
  }

 private:
  template <typename Bits>
  FP4CHECK_HOST_DEVICE Bits column(int index) const {
    return *reinterpret_cast<const Bits*>(first_value_ + index * values_.col_stride);
  }

  const fp4check_tensor &values_, &scales_;
  int block_bits_;
  const std::uint8_t *first_value_, *first_scale_;
};

}  // namespace fp4check::kernels
