// Small helpers for text that people wrote.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fp4check {

[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text);

// UTF-8 with plain line ends and spaces, from text that may be UTF-16 or have a byte-order mark, CR or no-break spaces.
// An InputError begins with `origin`.
[[nodiscard]] std::string normalise_text(std::string_view bytes, std::string_view origin);

// The entry of `known` that the fewest edits turn `word` into.
[[nodiscard]] std::string_view nearest(std::string_view word, std::span<const std::string_view> known);

// Valid UTF-8 without control characters other than line feeds: safe for a terminal, JSON and XML.
[[nodiscard]] std::string printable(std::string_view bytes);

// As in a sentence: "a, b and c".
[[nodiscard]] std::string joined_with_and(std::span<const std::string> items);

// One word for a POSIX shell.
[[nodiscard]] std::string shell_quoted(std::string_view word);

}  // namespace fp4check
