// The JSON that saved cases and corpora share. Readers throw Malformed or a Json::exception.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <string>

#include "harness/call.hpp"

namespace fp4check::stored {

using Json = nlohmann::json;
using Names = std::span<const std::string_view>;  // In the order of an enumeration. Spellings are part of a format.

class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename Enum>
std::string spell(Enum value, Names names) {
  return std::string(names[static_cast<std::size_t>(value)]);
}

template <typename Enum>
Enum read_name(const Json& json, Names names) {
  const auto text = json.get<std::string>();
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) throw Malformed("'" + text + "' is not a known name");
  return static_cast<Enum>(found - names.begin());
}

[[nodiscard]] std::int64_t read_number(const Json& json, const char* key, std::int64_t least, std::int64_t most);

// All of a call but its four input tensors.
[[nodiscard]] Json settings_json(const Call& call);
[[nodiscard]] Call read_settings(const Json& json);
// Whether a file of the first released format can hold them.
[[nodiscard]] bool fits_format_1(const Call& call);

}  // namespace fp4check::stored
