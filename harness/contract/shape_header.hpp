// What stands above the rows of a list of shapes: headers, and the titles that must not be taken for them.
#pragma once

#include <optional>

#include "base/table_text.hpp"

namespace fp4check::table {

inline constexpr auto kColumnNames = std::to_array<std::string_view>({"m", "k", "l", "n", "seed"});

struct Header {
  Line line;
  char separator = ',';
  Cells columns;  // Ours have their plain names. The others are the user's own.
};

// Nothing unless the line names two of m, k and l. Refuses one that does, and cannot be followed.
[[nodiscard]] std::optional<Header> read_header(const Line& line);

// Refuses a title or comment that may name the columns of `row`, which would otherwise be read as M, K, L.
void require_no_unknown_header(const Line& title, bool is_comment, const Line& row);

// How many of its numbers could be sizes. Those of dates, times and names such as qwen3-32b could not.
[[nodiscard]] std::int64_t count_sizes(std::string_view text);

}  // namespace fp4check::table
