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

constexpr float kLargestValue = 6;
constexpr float kLargestScale = 448;
constexpr E4m3 kSmallestScale{0x01};

// A band of rows stays in the cache, and uses whole cache lines of a matrix that is stored by columns.
constexpr std::int64_t kBandRows = 32;
constexpr std::int64_t kBandElements = std::int64_t{1} << 20;

// Loops of a fixed length become SIMD at any level of optimisation that is in use.
using Block = std::span<const float, kBlockSize>;

std::array<float, kBlockSize> padded_with_zeros(std::span<const float> tail) {
  std::array<float, kBlockSize> block{};
  std::ranges::copy(tail, block.begin());
  return block;
}

// Compares bits: that needs no branch, and a NaN comes out on top instead of being lost.
std::int32_t largest_bits(Block block) {
  std::int32_t largest = 0;
  for (std::size_t j = 0; j < kBlockSize; ++j) {
    largest = std::max(largest, std::bit_cast<std::int32_t>(block[j]) & std::numeric_limits<std::int32_t>::max());
  }
  return largest;
}

// `first` is the place of `elements` in a tensor of this shape.
float largest_magnitude(std::span<const float> elements, std::int64_t first, const Shape& shape) {
  std::int32_t bits = 0;
  std::span<const float> left = elements;
  for (; left.size() >= kBlockSize; left = left.subspan(kBlockSize)) {
    bits = std::max(bits, largest_bits(left.first<kBlockSize>()));
  }
  const auto largest = std::bit_cast<float>(std::max(bits, largest_bits(padded_with_zeros(left))));
  if (std::isfinite(largest)) return largest;
  const auto bad = std::ranges::find_if(elements, [](float x) { return !std::isfinite(x); });
  const std::int64_t index = first + (bad - elements.begin());
  throw InputError(fmt::format("cannot quantise {} at row {}, column {}{}: every element must be finite in fp32", *bad,
                               index / shape.k % shape.m, index % shape.k,
                               shape.l > 1 ? fmt::format(", batch {}", index / shape.k / shape.m) : ""));
}

// All zero but for the global scale.
Quantised start_result(const Shape& shape, float largest) {
  const float scale = std::max(largest / (kLargestScale * kLargestValue), std::numeric_limits<float>::min());
  return {ByteMatrix(shape.m, shape.row_bytes(), shape.l), ByteMatrix(shape.m, shape.blocks(), shape.l),
          largest == 0 ? 1 : scale};
}

// `values` starts out zero, and stays so for a block of zeros.
E4m3 quantise_block(Block block, float global_scale, std::uint8_t* values) {
  const auto largest = std::bit_cast<float>(largest_bits(block));
  if (largest == 0) return E4m3{0};
  E4m3 scale = to_e4m3(largest / (kLargestValue * global_scale));
  if (scale.bits == 0) scale = kSmallestScale;
  const float step = static_cast<float>(decode(scale)) * global_scale;
  std::array<std::uint8_t, kBlockSize> codes;
  for (std::size_t j = 0; j < kBlockSize; ++j) codes[j] = to_e2m1(block[j] / step).bits;
  for (std::size_t j = 0; j < kBlockBytes; ++j) {
    values[j] = static_cast<std::uint8_t>(codes[2 * j] | (codes[2 * j + 1] << 4));
  }
  return scale;
}

// `first_row` counts on through the batches.
void quantise_band(std::span<const float> elements, std::int64_t first_row, std::int64_t k, Quantised& result) {
  for (std::int64_t i = 0; i < std::ssize(elements) / k; ++i) {
    std::span<const float> left = elements.subspan(i * k, k);
    std::uint8_t* values = result.values.row(first_row + i, 0);
    std::uint8_t* scale = result.scales.row(first_row + i, 0);
    for (; left.size() >= kBlockSize; left = left.subspan(kBlockSize), values += kBlockBytes) {
      *scale++ = quantise_block(left.first<kBlockSize>(), result.global_scale, values).bits;
    }
    if (left.empty()) continue;
    std::array<std::uint8_t, kBlockBytes> tail{};
    *scale = quantise_block(padded_with_zeros(left), result.global_scale, tail.data()).bits;
    std::copy_n(tail.begin(), ceil_div(std::ssize(left), kElementsPerByte), values);
  }
}

}  // namespace

Quantised quantise(std::span<const float> elements, std::int64_t rows, std::int64_t k, std::int64_t batches) {
  const Shape shape{rows, k, batches};
  const auto size = static_cast<std::int64_t>(elements.size());
  // Divides, because the product of a bad shape could overflow.
  if (rows < 1 || k < 1 || batches < 1 || size / k / rows != batches || size != shape.elements()) {
    throw InputError(fmt::format("cannot quantise {} elements as a tensor of shape {}", size, to_string(shape)));
  }
  Quantised result = start_result(shape, largest_magnitude(elements, 0, shape));
  quantise_band(elements, 0, k, result);
  return result;
}

Quantised quantise_rows(const RowReader& read, std::int64_t rows, std::int64_t k) {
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
  Quantised result = start_result(shape, largest);
  for (std::int64_t i = 0; i < rows; i += height) quantise_band(band_at(i), i, k, result);
  return result;
}

}  // namespace fp4check
