// Makes a problem from chosen rows, columns, batches and tokens of another.
#pragma once

#include <cstdint>
#include <vector>

#include "reference/problem.hpp"

namespace fp4check {

// For each index of the new problem, the index in the old one.
struct Selection {
  std::vector<std::int64_t> rows, columns, batches, tokens;

  std::vector<std::int64_t>& along(std::int64_t Shape::* size);
};

[[nodiscard]] Selection select_all(const Shape& shape);

// A column past the old K is zero. A new block takes the scales of its first column.
[[nodiscard]] Problem select(const Problem& problem, const Selection& selection);

// The columns where an output's a or b is not plain zero, the ones where both are coming first.
[[nodiscard]] std::vector<std::int64_t> live_columns(const Problem& problem, const Output& output);

// Whether a scale that the output reads in this block of a is other than one.
[[nodiscard]] bool has_scales(const Problem& problem, const Output& output, std::int64_t block);

// Clears what no term of the output uses, in its row and its token.
void keep_row_terms(Problem& problem, const Output& output);

}  // namespace fp4check
