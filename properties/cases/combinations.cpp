#include "properties/cases/combinations.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace fp4check {
namespace {

struct SettingValue {
  std::size_t setting, value;
  friend auto operator<=>(const SettingValue&, const SettingValue&) = default;
};

// The earlier setting comes first.
using ValuePair = std::pair<SettingValue, SettingValue>;

std::set<ValuePair> all_value_pairs(const std::vector<std::size_t>& counts) {
  std::vector<SettingValue> values;
  for (std::size_t setting = 0; setting < counts.size(); ++setting) {
    for (std::size_t value = 0; value < counts[setting]; ++value) values.push_back({setting, value});
  }
  std::set<ValuePair> pairs;
  for (const SettingValue& first : values) {
    for (const SettingValue& second : values) {
      if (first.setting < second.setting) pairs.emplace(first, second);
    }
  }
  return pairs;
}

// Starts from the first missing pair. Each other setting then takes the value that covers the most missing pairs.
Combination combine_greedily(const std::vector<std::size_t>& counts, const std::set<ValuePair>& missing) {
  std::vector<SettingValue> chosen{missing.begin()->first, missing.begin()->second};
  const auto gain = [&](const SettingValue& candidate) {
    return std::ranges::count_if(
        chosen, [&](const SettingValue& other) { return missing.contains(std::minmax(candidate, other)); });
  };
  for (std::size_t setting = 0; setting < counts.size(); ++setting) {
    if (setting == chosen[0].setting || setting == chosen[1].setting) continue;
    SettingValue best{setting, 0};
    for (std::size_t value = 1; value < counts[setting]; ++value) {
      if (gain({setting, value}) > gain(best)) best.value = value;
    }
    chosen.push_back(best);
  }
  Combination combination(counts.size());
  for (const auto& [setting, value] : chosen) combination[setting] = value;
  return combination;
}

}  // namespace

std::vector<Combination> cover_each_value(const std::vector<std::size_t>& counts) {
  std::vector<Combination> combinations(std::ranges::max(counts));
  for (std::size_t i = 0; i < combinations.size(); ++i) {
    for (const std::size_t count : counts) combinations[i].push_back(i % count);
  }
  return combinations;
}

std::vector<Combination> cover_each_pair(const std::vector<std::size_t>& counts, std::vector<Combination> given) {
  std::set<ValuePair> missing = all_value_pairs(counts);
  for (std::size_t i = 0; !missing.empty(); ++i) {
    if (i == given.size()) given.push_back(combine_greedily(counts, missing));
    std::erase_if(missing, [&combination = given[i]](const ValuePair& pair) {
      return combination[pair.first.setting] == pair.first.value &&
             combination[pair.second.setting] == pair.second.value;
    });
  }
  return given;
}

}  // namespace fp4check
