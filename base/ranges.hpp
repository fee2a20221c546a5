// What C++20's ranges lack.
#pragma once

#include <algorithm>
#include <vector>

namespace fp4check {

template <typename Range, typename Value>
constexpr bool contains(const Range& range, const Value& value) {
  return std::ranges::find(range, value) != std::ranges::end(range);
}

template <typename Value>
std::vector<Value> joined(std::initializer_list<std::vector<Value>> lists) {
  std::vector<Value> all;
  for (const std::vector<Value>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace fp4check
