// Quantises a tensor block by block, by its format's recipe.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "reference/problem.hpp"

namespace fp4check {

// An element stands for value * scale * global_scale.
struct Quantised : Operand {
  float global_scale = 1;
};

// `elements` is dense, in the order batch, row, column. NaN and infinity are refused with an InputError.
[[nodiscard]] Quantised quantise(std::span<const float> elements, std::int64_t rows, std::int64_t k,
                                 std::int64_t batches, const Format& format = kNvfp4,
                                 MxRecipe recipe = MxRecipe::kFloor);

// Fills `elements` with as many whole rows as it holds, from row `first` on.
using RowReader = std::function<void(std::int64_t first, std::span<float> elements)>;

// The same bits for one batch that is not at hand as floats. Reads every row twice, a few at a time.
[[nodiscard]] Quantised quantise_rows(const RowReader& read, std::int64_t rows, std::int64_t k,
                                      const Format& format = kNvfp4, MxRecipe recipe = MxRecipe::kFloor);

}  // namespace fp4check
