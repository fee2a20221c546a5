// Makes a problem from chosen rows, columns and batches of another.
#pragma once

#include <cstdint>
#include <vector>

#include "reference/problem.hpp"

namespace fp4check {

// For each index of the new problem, the index in the old one.
struct Selection {
  std::vector<std::int64_t> rows, columns, batches;
};

[[nodiscard]] Selection select_all(const Shape& shape);

// A column past the old K is zero. A new block takes the scales of its first column.
[[nodiscard]] Problem select(const Problem& problem, const Selection& selection);

// The columns where a row's a or b is not plain zero, the ones where both are coming first.
[[nodiscard]] std::vector<std::int64_t> live_columns(const Problem& problem, std::int64_t row, std::int64_t batch);

// Whether a scale of this block is other than one, for this row.
[[nodiscard]] inline bool has_scales(const Problem& problem, std::int64_t row, std::int64_t batch, std::int64_t block) {
  return problem.a.scales.codes(row, batch).number(block) != 1 || problem.b.scales.codes(0, batch).number(block) != 1;
}

// Clears what no term of the row uses.
void keep_row_terms(Problem& problem, std::int64_t row, std::int64_t batch);

}  // namespace fp4check
