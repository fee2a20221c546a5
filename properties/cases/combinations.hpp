// Small sets of combinations that still meet every value of several settings, or every pair of values.
#pragma once

#include <cstddef>
#include <vector>

namespace fp4check {

// For each setting, the index of one of its values.
using Combination = std::vector<std::size_t>;

// `counts` says how many values each setting has. The first combination is all zeros.
[[nodiscard]] std::vector<Combination> cover_each_value(const std::vector<std::size_t>& counts);

// Starts with `given`, and adds combinations until any two values of two settings have met.
[[nodiscard]] std::vector<Combination> cover_each_pair(const std::vector<std::size_t>& counts,
                                                       std::vector<Combination> given);

}  // namespace fp4check
