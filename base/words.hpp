// Small tools for command lines and other lists of words.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check {

// Never gives an empty word.
[[nodiscard]] std::vector<std::string> split_words(std::string_view text, std::string_view separators);

[[nodiscard]] std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// The value of `NAME=VALUE` or `NAME VALUE` at words[at]. In the second form `at` moves on to the value.
[[nodiscard]] std::optional<std::string> take_option(const std::vector<std::string>& words, std::size_t& at,
                                                     std::initializer_list<std::string_view> names);

}  // namespace fp4check
