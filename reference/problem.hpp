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

inline constexpr std::int64_t kMaxK = std::int64_t{1} << 20;  // Up to here a row's sum fits int64.

struct Shape {
  std::int64_t m = 1, k = 1, l = 1;
  std::int64_t n = 1;  // Tokens: the rows of b. No contract allows more than one.

  constexpr std::int64_t outputs() const { return m * l * n; }
  constexpr std::int64_t elements() const { return m * k * l; }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

// "128x256x1"
[[nodiscard]] std::string to_string(const Shape& shape);

// Throws an InputError unless M, K and L are positive and K is at most kMaxK.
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

  double value(std::int64_t i, std::int64_t j, std::int64_t n) const { return values.codes(i, n).number(j); }
  // That of the block which holds column j.
  double scale_at(std::int64_t i, std::int64_t j, std::int64_t n) const {
    return scales.codes(i, n).number(j / format->block_size);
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
  std::int64_t block_size() const { return formats().block_size(); }
  std::int64_t blocks() const { return a.format->blocks(shape.k); }
  friend bool operator==(const Problem&, const Problem&) = default;
};

}  // namespace fp4check
