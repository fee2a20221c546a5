#include "reference/quantiser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "reference/errors.hpp"

namespace fp4check {
namespace {

constexpr float kLargestValue = 6;
constexpr float kLargestScale = 448;
constexpr E4m3 kSmallestScale{0x01};

// Compares bits: that needs no branch, and a NaN comes out on top instead of being lost.
float largest_magnitude(std::span<const float> elements) {
  std::uint32_t largest = 0;
  for (const float element : elements) largest = std::max(largest, std::bit_cast<std::uint32_t>(std::abs(element)));
  return std::bit_cast<float>(largest);
}

float global_scale_of(std::span<const float> elements, std::int64_t rows, std::int64_t k) {
  const float largest = largest_magnitude(elements);
  if (!std::isfinite(largest)) {
    const auto index = std::ranges::find_if(elements, [](float x) { return !std::isfinite(x); }) - elements.begin();
    throw InputError(fmt::format("cannot quantise {} at row {}, column {}, batch {}: every element must be finite",
                                 elements[index], index / k % rows, index % k, index / k / rows));
  }
  if (largest == 0) return 1;
  return std::max(largest / (kLargestScale * kLargestValue), std::numeric_limits<float>::min());
}

// `values` starts out zero, and stays so for a block of zeros.
E4m3 quantise_block(std::span<const float> block, float global_scale, std::uint8_t* values) {
  const float largest = largest_magnitude(block);
  if (largest == 0) return E4m3{0};
  E4m3 scale = to_e4m3(largest / (kLargestValue * global_scale));
  if (scale.bits == 0) scale = kSmallestScale;
  const float step = static_cast<float>(decode(scale)) * global_scale;
  for (std::size_t j = 0; j < block.size(); j += 2) {
    const E2m1 low = to_e2m1(block[j] / step);
    const E2m1 high = j + 1 < block.size() ? to_e2m1(block[j + 1] / step) : E2m1{0};
    values[j / 2] = static_cast<std::uint8_t>(low.bits | (high.bits << 4));
  }
  return scale;
}

}  // namespace

Quantised quantise(std::span<const float> elements, std::int64_t rows, std::int64_t k, std::int64_t batches) {
  const Shape shape{rows, k, batches};
  const auto size = static_cast<std::int64_t>(elements.size());
  // Divides, because the product of a bad shape could overflow.
  if (rows < 1 || k < 1 || batches < 1 || size / k / rows != batches || size != shape.elements()) {
    throw InputError(fmt::format("cannot quantise {} elements as a tensor of shape {}", size, to_string(shape)));
  }
  Quantised result{ByteMatrix(rows, shape.row_bytes(), batches), ByteMatrix(rows, shape.blocks(), batches),
                   global_scale_of(elements, rows, k)};
  for (std::int64_t n = 0; n < batches; ++n) {
    for (std::int64_t i = 0; i < rows; ++i) {
      const std::span<const float> row = elements.subspan((n * rows + i) * k, k);
      for (std::int64_t s = 0; s < shape.blocks(); ++s) {
        const std::span<const float> block = row.subspan(s * kBlockSize, std::min(kBlockSize, k - s * kBlockSize));
        result.scales.row(i, n)[s] =
            quantise_block(block, result.global_scale, result.values.row(i, n) + s * kBlockBytes).bits;
      }
    }
  }
  return result;
}

}  // namespace fp4check
