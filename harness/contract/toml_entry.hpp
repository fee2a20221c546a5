// Reads the value of one `key = value` in a contract.
#pragma once

#include <fmt/format.h>
#include <toml++/toml.h>

#include <bit>
#include <cmath>
#include <set>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

template <typename Choices>
std::string quoted_names(const Choices& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto choice : choices) names.push_back(fmt::format("\"{}\"", name_of(choice)));
  return fmt::format("{}", fmt::join(names, ", "));
}

// Each reader returns the value, or throws an InputError that points at its line.
class TomlEntry {
 public:
  TomlEntry(std::string_view origin, std::string_view key, const toml::node& node)
      : where_(fmt::format("{}:{}", origin, node.source().begin.line)), key_(key), node_(node) {}

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}: {} {}", where_, key_, cause));
  }

  std::int64_t count(std::int64_t most) const {
    // toml++ casts a float to an integer before it checks that it fits, which is undefined if it does not.
    const bool fits = node_.is_integer() || (node_.is_floating_point() && std::abs(node_.value_or(0.0)) < 0x1p63);
    const std::optional<std::int64_t> value = fits ? node_.value<std::int64_t>() : std::nullopt;
    if (!value || *value < 1 || *value > most) refuse(fmt::format("must be a whole number from 1 to {}", most));
    return *value;
  }

  // A kernel may well accept more than the tool can try.
  std::int64_t limit(std::int64_t most) const {
    return std::min(most, count(std::numeric_limits<std::int64_t>::max()));
  }

  std::int64_t alignment() const {
    const std::int64_t value = count(kMaxAlignment);
    if (!std::has_single_bit(static_cast<std::uint64_t>(value))) refuse("must be a power of two, such as 16");
    return value;
  }

  double scale() const {
    const double value = node_.is_number() ? node_.value_or(0.0) : 0.0;
    if (std::isnan(value) || value < 1 || value > kE4m3.decode(kE4m3.largest()))
      refuse("must be a number from 1 to 448");
    return value;
  }

  double least_scale() const {
    const double value = node_.is_number() ? node_.value_or(0.0) : -1.0;
    if (std::isnan(value) || value < 0 || value > 1) refuse("must be a number from 0 to 1, such as 0.015625 for 2^-6");
    return value;
  }

  ExponentRange exponents() const {
    const int most = kE8m0.largest_exponent();
    const toml::array* ends = node_.as_array();
    const bool is_a_pair = ends != nullptr && ends->size() == 2 && ends->is_homogeneous(toml::node_type::integer);
    const auto end = [ends](std::size_t i) { return (*ends)[i].value_or(std::int64_t{0}); };
    if (!is_a_pair || end(0) < -most || end(0) > 0 || end(1) < 0 || end(1) > most)
      refuse(fmt::format("must be two whole numbers, from -{0} to 0 and from 0 to {0}, such as [-40, 40]", most));
    return {static_cast<int>(end(0)), static_cast<int>(end(1))};
  }

  // One pair needs no list around it.
  std::vector<Formats> pairs() const {
    constexpr std::string_view kForm = R"(must list pairs of formats for a and b, such as [["nvfp4", "bf16"]])";
    const toml::array* list = node_.as_array();
    if (list == nullptr || list->empty()) refuse(kForm);
    const std::vector<const Format*> formats(kFormats.begin(), kFormats.end());
    std::set<Formats> chosen;
    const auto add = [&](const toml::array* pair) {
      if (pair == nullptr || pair->size() != 2) refuse(kForm);
      const Formats both{choose((*pair)[0], formats), choose((*pair)[1], formats)};
      if (!both.a->has_scales)
        refuse(fmt::format("has \"{}\" for a; the weights come first in a pair, and have block scales", both.a->name));
      chosen.insert(both);
    };
    for (const toml::node& item : *list) add(list->front().is_string() ? list : item.as_array());
    return {chosen.begin(), chosen.end()};
  }

  double share() const {
    const double value = node_.is_number() ? node_.value_or(0.0) : 0.0;
    if (std::isnan(value) || value <= 0 || value >= 1)
      refuse("must be a number above 0 and below 1, such as 0.01 for 1%");
    return value;
  }

  bool flag() const {
    if (!node_.is_boolean()) refuse("must be true or false, without quotes");
    return node_.value_or(false);
  }

  template <typename Choice>
  Choice one_of(const std::vector<Choice>& choices) const {
    return choose(node_, choices);
  }

  template <typename Choice>
  std::vector<Choice> some_of(const std::vector<Choice>& choices) const {
    if (node_.is_string()) return {one_of(choices)};
    const toml::array* list = node_.as_array();
    if (list == nullptr || list->empty()) refuse(fmt::format("must list one or more of {}", quoted_names(choices)));
    std::set<Choice> chosen;
    for (const toml::node& item : *list) chosen.insert(choose(item, choices));
    return {chosen.begin(), chosen.end()};
  }

  std::vector<Shape> shapes() const {
    constexpr std::size_t kMaxShapes = 4096;
    constexpr std::string_view kForm = "must be a list of [m, k, l] or [m, k, l, n], such as [[128, 256, 1]]";
    const toml::array* list = node_.as_array();
    if (list == nullptr) refuse(kForm);
    if (list->size() > kMaxShapes) refuse(fmt::format("has {} entries; the limit is {}", list->size(), kMaxShapes));
    std::vector<Shape> result;
    for (const toml::node& item : *list) {
      const toml::array* sizes = item.as_array();
      if (sizes == nullptr || sizes->size() < 3 || sizes->size() > 4 ||
          !sizes->is_homogeneous(toml::node_type::integer))
        refuse(kForm);
      const auto size = [sizes](std::size_t i) { return (*sizes)[i].value_or(std::int64_t{0}); };
      result.push_back({size(0), size(1), size(2), sizes->size() == 4 ? size(3) : 1});
    }
    return result;
  }

 private:
  template <typename Choice>
  Choice choose(const toml::node& node, const std::vector<Choice>& choices) const {
    const std::string text = to_lower(trim(node.value_or(std::string_view())));
    for (const Choice choice : choices) {
      if (text == name_of(choice)) return choice;
    }
    const std::string found = node.is_string() ? fmt::format("\"{}\"", text) : "a value that is not text";
    refuse(fmt::format("cannot be {}; choose from {}", found, quoted_names(choices)));
  }

  std::string where_;
  std::string_view key_;
  const toml::node& node_;
};

}  // namespace fp4check
