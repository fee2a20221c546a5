// The lines, cells and numbers of a table that a person or a spreadsheet wrote.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check::table {

using Cells = std::vector<std::string>;

// In the order that they are tried on a line that has no header above it.
inline constexpr std::array kSeparators{'\t', ';', '|', ',', ' '};

struct Line {
  std::string text;  // In lower case.
  std::string where;

  [[noreturn]] void refuse(std::string_view cause) const;
};

// Without the blank lines, rules and fences. A quoted cell may hold line breaks.
[[nodiscard]] std::vector<Line> lines_of(std::string_view bytes, std::string_view origin);

// At any of `separators` outside quotes.
[[nodiscard]] Cells split(std::string_view text, std::string_view separators);

// A run of spaces is one separator.
[[nodiscard]] Cells cells_of(std::string_view text, char separator);
[[nodiscard]] char separator_of(std::string_view text);

// The runs of letters, digits and `also`.
[[nodiscard]] Cells words_of(std::string_view text, std::string_view also = "");

[[nodiscard]] bool is_digits(std::string_view text);
[[nodiscard]] bool is_number(std::string_view cell);

// Also as a spreadsheet shows it: 4096.00, 4,096 or 4 096. Refuses what could be read in two ways, such as 4.000.
[[nodiscard]] std::int64_t read_size(const std::string& cell, const Line& line);

}  // namespace fp4check::table
