// The sizes worth trying, and the nearest ones that a contract allows.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/contract/contract.hpp"

namespace fp4check {

// What a contract allows along M, K, L or N.
struct Dimension : SizeRange {
  char name;
  std::int64_t Shape::* size;

  std::int64_t at_or_above(std::int64_t value) const {
    return std::clamp(round_up(value, multiple), least, most / multiple * multiple);
  }
  std::int64_t at_or_below(std::int64_t value) const { return at_or_above(value - multiple + 1); }
  // The allowed sizes on both sides of each value, sorted and without repeats.
  std::vector<std::int64_t> around(const std::vector<std::int64_t>& values) const;
};

struct Dimensions {
  Dimension m, k, l, n;
  explicit Dimensions(const Contract& contract);
  Shape snap(const Shape& shape) const {
    return {m.at_or_above(shape.m), k.at_or_above(shape.k), l.at_or_above(shape.l), n.at_or_above(shape.n)};
  }
};

// first, first + step and so on, up to last.
[[nodiscard]] std::vector<std::int64_t> every(std::int64_t step, std::int64_t first, std::int64_t last);

// Each power of two and tile size (3, 5 or 7 times one) in the range, and the sizes `distance` to either side.
[[nodiscard]] std::vector<std::int64_t> tile_edges(std::int64_t first, std::int64_t last, std::int64_t distance = 1);

// Shapes that differ from `shape` in one size, the nearest first. Kernels keep special paths for some shapes,
// and guard them by too few of the sizes.
[[nodiscard]] std::vector<Shape> neighbours(const Shape& shape, const Contract& contract);

// The nearest few of each listed shape that have more terms than that, the largest first.
[[nodiscard]] std::vector<Shape> large_neighbours(const Contract& contract, std::int64_t most_terms);

}  // namespace fp4check
