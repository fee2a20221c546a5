#include "reference/quantiser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "base/errors.hpp"

namespace fp4check {
namespace {

// A band of rows stays in the cache, and uses whole cache lines of a matrix that is stored by columns.
constexpr std::int64_t kBandRows = 32;
constexpr std::int64_t kBandElements = std::int64_t{1} << 20;

// Compares bits: that needs no branch, and a NaN comes out on top instead of being lost.
float largest_of(std::span<const float> numbers) {
  // A loop of a fixed length becomes SIMD at any level of optimisation that is in use.
  constexpr std::size_t kStep = 16;
  std::int32_t largest = 0;
  const auto take = [&largest](float number) {
    largest = std::max(largest, std::bit_cast<std::int32_t>(number) & std::numeric_limits<std::int32_t>::max());
  };
  for (; numbers.size() >= kStep; numbers = numbers.subspan(kStep)) {
    for (std::size_t j = 0; j < kStep; ++j) take(numbers[j]);
  }
  std::ranges::for_each(numbers, take);
  return std::bit_cast<float>(largest);
}

// `first` is the place of `elements` in a tensor of this shape.
float largest_magnitude(std::span<const float> elements, std::int64_t first, const Shape& shape) {
  const float largest = largest_of(elements);
  if (std::isfinite(largest)) return largest;
  const auto bad = std::ranges::find_if(elements, [](float x) { return !std::isfinite(x); });
  const std::int64_t index = first + (bad - elements.begin());
  throw InputError(fmt::format("cannot quantise {} at row {}, column {}{}: every element must be finite in fp32", *bad,
                               index / shape.k % shape.m, index % shape.k,
                               shape.l > 1 ? fmt::format(", batch {}", index / shape.k / shape.m) : ""));
}

// `first_row` counts on through the batches.
void quantise_band(std::span<const float> elements, std::int64_t first_row, std::int64_t k, MxRecipe recipe,
                   Quantised& result) {
  const Format& format = *result.format;
  const std::int64_t block_size = format.block_size;
  std::vector<float> padded(round_up(k, block_size));
  std::vector<Code> codes(padded.size());
  for (std::int64_t i = 0; i < std::ssize(elements) / k; ++i) {
    std::copy_n(&elements[i * k], k, padded.begin());
    std::ranges::fill(codes, 0);
    if (!format.has_scales)
      std::ranges::transform(padded, codes.begin(), [&](float x) { return format.value.encode(x); });
    const CodeRow scales = result.scales.codes(first_row + i, 0);
    for (std::int64_t s = 0; s < result.scales.length; ++s) {
      const std::span<const float> block(&padded[s * block_size], block_size);
      const float largest = largest_of(block);
      scales.set(s, largest == 0 ? 0
                                 : format.quantise_block(block.data(), largest, result.global_scale, recipe,
                                                         &codes[s * block_size]));
    }
    result.values.codes(first_row + i, 0).assign(std::span(codes).first(k));
  }
}

}  // namespace

Quantised quantise(std::span<const float> elements, std::int64_t rows, std::int64_t k, std::int64_t batches,
                   const Format& format, MxRecipe recipe) {
  const Shape shape{rows, k, batches};
  const auto size = static_cast<std::int64_t>(elements.size());
  // Divides, because the product of a bad shape could overflow.
  if (rows < 1 || k < 1 || batches < 1 || size / k / rows != batches || size != shape.elements()) {
    throw InputError(fmt::format("cannot quantise {} elements as a tensor of shape {}", size, to_string(shape)));
  }
  Quantised result{{format, rows, k, batches}, format.global_scale(largest_magnitude(elements, 0, shape))};
  quantise_band(elements, 0, k, recipe, result);
  return result;
}

Quantised quantise_rows(const RowReader& read, std::int64_t rows, std::int64_t k, const Format& format,
                        MxRecipe recipe) {
  const Shape shape{rows, k, 1};
  require_valid(shape);
  const std::int64_t height = std::clamp(kBandElements / k, std::int64_t{1}, kBandRows);
  std::vector<float> buffer(height * k);
  const auto band_at = [&](std::int64_t first) {
    const std::span<float> band = std::span(buffer).first(std::min(height, rows - first) * k);
    read(first, band);
    return band;
  };
  float largest = 0;
  for (std::int64_t i = 0; i < rows; i += height) {
    largest = std::max(largest, largest_magnitude(band_at(i), i * k, shape));
  }
  Quantised result{{format, rows, k, 1}, format.global_scale(largest)};
  for (std::int64_t i = 0; i < rows; i += height) quantise_band(band_at(i), i, k, recipe, result);
  return result;
}

}  // namespace fp4check
