// The OCP's microscaling formats: an E8M0 scale for each 32 values, and no scale for the tensor.
#pragma once

#include "reference/formats/format.hpp"

namespace fp4check {

// How a block's largest magnitude is rounded to its scale. The values are those of fp4check_mx_recipe.
enum class MxRecipe : std::uint8_t {
  kFloor,  // The specification's: it lands in the values' last octave, where it may be clipped.
  kRceil,  // The least scale that clips nothing.
  kCeil,   // It lands at or below the start of that octave.
  kEven,   // As kFloor, after it is rounded to the values' precision.
};

inline constexpr std::array kMxRecipes{MxRecipe::kFloor, MxRecipe::kRceil, MxRecipe::kCeil, MxRecipe::kEven};

constexpr std::string_view name_of(MxRecipe recipe) {
  constexpr std::array<std::string_view, 4> kNames{"floor", "rceil", "ceil", "even"};
  return kNames[static_cast<std::size_t>(recipe)];
}

namespace mx {

inline constexpr std::int64_t kBlockSize = 32;

Code quantise_fp4_block(const float* numbers, float largest, float global_scale, MxRecipe recipe, Code* codes);
Code quantise_fp8_block(const float* numbers, float largest, float global_scale, MxRecipe recipe, Code* codes);

}  // namespace mx

inline constexpr Format kMxfp4{"mxfp4", kE2m1, kE8m0, mx::kBlockSize, no_global_scale, mx::quantise_fp4_block};
inline constexpr Format kMxfp8{"mxfp8", kE4m3, kE8m0, mx::kBlockSize, no_global_scale, mx::quantise_fp8_block};

}  // namespace fp4check
