// The format of an operand: its values, the scale that each block of them shares, and how numbers are quantised to it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "reference/formats/element_type.hpp"

namespace fp4check {

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return ceil_div(value, step) * step; }

enum class MxRecipe : std::uint8_t;  // See mx.hpp. Other formats have one recipe, and ignore it.

struct Format {
  std::string_view name;
  const ElementType& value;
  const ElementType& scale;
  std::int64_t block_size;

  // The fp32 scale of a whole tensor, from its largest magnitude.
  float (*global_scale)(float largest);
  // Fills in the codes of a whole block that is not all zero, and returns its scale.
  Code (*quantise_block)(const float* numbers, float largest, float global_scale, MxRecipe recipe, Code* codes);
  bool has_scales = true;  // If not, a row has no blocks, and `scale` and `block_size` say nothing.

  // Of a row of K elements.
  constexpr std::int64_t row_bytes(std::int64_t k) const { return ceil_div(k * value.bits(), 8); }
  constexpr std::int64_t columns(std::int64_t k) const { return row_bytes(k) / value.column_bytes(); }
  constexpr std::int64_t blocks(std::int64_t k) const { return has_scales ? ceil_div(k, block_size) : 0; }
  constexpr std::int64_t block_bytes() const { return row_bytes(block_size); }
  constexpr std::int64_t values_per_byte() const { return 8 / value.bits(); }
};

inline float no_global_scale(float /*largest*/) { return 1; }

}  // namespace fp4check
