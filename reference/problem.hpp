// The logical values of one GEMV. A problem knows nothing of where a kernel will find them.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "reference/code_matrix.hpp"
#include "reference/formats/formats.hpp"
#include "reference/formats/outputs.hpp"

namespace fp4check {

inline constexpr std::int64_t kMaxK = std::int64_t{1} << 20;  // Up to here a row's sum in NVFP4 fits int64.

// The place of one output.
struct Output {
  std::int64_t row = 0, token = 0, batch = 0;
};

struct Shape {
  std::int64_t m = 1, k = 1, l = 1;
  std::int64_t n = 1;  // Tokens: the rows of b.

  constexpr std::int64_t outputs() const { return m * l * n; }
  constexpr std::int64_t elements() const { return m * k * l; }  // Of a.
  constexpr std::int64_t terms() const { return elements() * n; }
  // Outputs are listed in the order batch, token, row.
  constexpr std::int64_t index_of(const Output& output) const {
    return (output.batch * n + output.token) * m + output.row;
  }
  constexpr Output output_at(std::int64_t index) const { return {index % m, index / m % n, index / m / n}; }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// "128x256x1", or "128x256x1x8" for eight tokens.
[[nodiscard]] std::string to_string(const Shape& shape);

// Throws an InputError unless all sizes are positive and K is at most kMaxK.
void require_valid(const Shape& shape);

// Rows of K elements, in batches. Each element is its value times the scale of its block.
struct Operand {
  const Format* format = &kNvfp4;
  CodeMatrix values, scales;

  Operand() = default;
  // All values zero, all scales one.
  Operand(const Format& own, std::int64_t rows, std::int64_t k, std::int64_t batches)
      : format(&own),
        values(own.value, rows, k, batches),
        scales(own.scale, rows, own.blocks(k), batches, own.scale.one()) {}

  double value(std::int64_t i, std::int64_t j, std::int64_t batch) const { return values.codes(i, batch).number(j); }
  // That of the block which holds column j.
  double scale_at(std::int64_t i, std::int64_t j, std::int64_t batch) const {
    return format->has_scales ? scales.codes(i, batch).number(j / format->block_size) : 1;
  }
  double element(std::int64_t i, std::int64_t j, std::int64_t batch) const {
    return value(i, j, batch) * scale_at(i, j, batch);
  }
  friend bool operator==(const Operand&, const Operand&) = default;
};

struct Problem {
  Shape shape;
  Operand a, b;  // M rows, and N.
  float alpha = 1;
  OutputType output = OutputType::kF16;

  Problem() = default;
  explicit Problem(const Shape& size, const Formats& formats = {})
      : shape(size), a(*formats.a, size.m, size.k, size.l), b(*formats.b, size.n, size.k, size.l) {}

  Formats formats() const { return {a.format, b.format}; }
  // Of a. Those of b may be other ones.
  std::int64_t block_size() const { return a.format->block_size; }
  std::int64_t blocks() const { return a.format->blocks(shape.k); }
  friend bool operator==(const Problem&, const Problem&) = default;
};

}  // namespace fp4check
