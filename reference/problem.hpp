// The logical values of one GEMV. A problem knows nothing of where a kernel will find them.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "reference/formats.hpp"

namespace fp4check {

inline constexpr std::int64_t kMaxK = std::int64_t{1} << 20;  // Up to here a row's sum fits int64.

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return ceil_div(value, step) * step; }

struct Shape {
  std::int64_t m = 1, k = 1, l = 1;

  constexpr std::int64_t row_bytes() const { return ceil_div(k, kElementsPerByte); }
  constexpr std::int64_t blocks() const { return ceil_div(k, kBlockSize); }
  constexpr std::int64_t outputs() const { return m * l; }
  constexpr std::int64_t elements() const { return m * k * l; }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// "128x256x1"
[[nodiscard]] std::string to_string(const Shape& shape);

// Throws an InputError unless M, K and L are positive and K is at most kMaxK.
void require_valid(const Shape& shape);

// Dense bytes in the order batch, row, column.
struct ByteMatrix {
  std::int64_t rows = 0, columns = 0, batches = 0;
  std::vector<std::uint8_t> bytes;

  ByteMatrix() = default;
  ByteMatrix(std::int64_t row_count, std::int64_t column_count, std::int64_t batch_count, std::uint8_t fill = 0)
      : rows(row_count), columns(column_count), batches(batch_count), bytes(rows * columns * batches, fill) {}

  std::uint8_t* row(std::int64_t i, std::int64_t n) { return bytes.data() + (n * rows + i) * columns; }
  const std::uint8_t* row(std::int64_t i, std::int64_t n) const { return bytes.data() + (n * rows + i) * columns; }
  friend bool operator==(const ByteMatrix&, const ByteMatrix&) = default;
};

// Element j of a packed row is in byte j / 2, even j in the low nibble.
constexpr E2m1 value_at(const std::uint8_t* row, std::int64_t j) {
  return {static_cast<std::uint8_t>((row[j / 2] >> (j % 2 * 4)) & 15)};
}

constexpr void set_value(std::uint8_t* row, std::int64_t j, E2m1 value) {
  const auto shift = static_cast<int>(j % 2 * 4);
  row[j / 2] = static_cast<std::uint8_t>((row[j / 2] & ~(15 << shift)) | (value.bits << shift));
}

// When K is odd, the spare nibble of each row is no part of the problem and may hold anything.
struct Problem {
  Shape shape;
  ByteMatrix a, b;      // Packed E2M1; b has one row.
  ByteMatrix sfa, sfb;  // E4M3; sfb has one row.
  float alpha = 1;
  OutputType output = OutputType::kF16;

  Problem() = default;
  // All values zero, all scales one.
  explicit Problem(const Shape& size)
      : shape(size),
        a(size.m, size.row_bytes(), size.l),
        b(1, size.row_bytes(), size.l),
        sfa(size.m, size.blocks(), size.l, kScaleOne.bits),
        sfb(1, size.blocks(), size.l, kScaleOne.bits) {}
  friend bool operator==(const Problem&, const Problem&) = default;
};

}  // namespace fp4check
