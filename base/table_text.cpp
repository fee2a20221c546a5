#include "base/table_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace fp4check::table {
namespace {

// A quote within a cell, as in 5", opens nothing.
bool opens_quote(std::string_view text, std::size_t at) {
  return text[at] == '"' && (at == 0 || std::string_view("\t;|, \n\":=").find(text[at - 1]) != std::string_view::npos);
}

std::size_t end_of_row(std::string_view text, std::size_t start) {
  const std::size_t line_end = std::min(text.find('\n', start), text.size());
  if (trim(text.substr(start, line_end - start)).starts_with('#')) return line_end;
  bool quoted = false;
  for (std::size_t at = start; at < text.size(); ++at) {
    if (text[at] == '\n' && !quoted) return at;
    quoted = quoted ? text[at] != '"' : opens_quote(text, at);
  }
  return quoted ? std::string_view::npos : text.size();
}

}  // namespace

void Line::refuse(std::string_view cause) const { throw InputError(fmt::format("{}: {}", where, printable(cause))); }

std::vector<Line> lines_of(std::string_view bytes, std::string_view origin) {
  std::string text = replace_all(to_lower(normalise_text(bytes, origin)), "×", "x");
  // East Asian keyboards type full-width digits.
  for (std::size_t digit = 0; digit < 10; ++digit)
    text = replace_all(std::string_view(text), std::string_view("０１２３４５６７８９").substr(3 * digit, 3),
                       std::to_string(digit));
  std::vector<Line> lines;
  std::int64_t number = 1;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = end_of_row(text, start);
    Line line{text.substr(start, end - start), fmt::format("{}:{}", origin, number)};
    if (end == std::string::npos) line.refuse("a quote is not closed");
    number += 1 + std::ranges::count(line.text, '\n');
    start = end + 1;
    const bool is_fence = line.text.starts_with("```") && line.text.find_first_of("0123456789") == std::string::npos;
    if (!is_fence && line.text.find_first_not_of(" \t;,|\"-:") != std::string::npos) lines.push_back(std::move(line));
  }
  return lines;
}

Cells split(std::string_view text, std::string_view separators) {
  Cells cells(1);
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (quoted ? text[at] == '"' : opens_quote(text, at)) {
      quoted = !quoted;
    } else if (!quoted && separators.find(text[at]) != std::string_view::npos) {
      cells.emplace_back();
    } else {
      cells.back() += text[at];
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

Cells cells_of(std::string_view text, char separator) {
  Cells cells = split(text, {&separator, 1});
  if (separator == ' ') std::erase(cells, "");
  return cells;
}

char separator_of(std::string_view text) {
  for (const char separator : kSeparators) {
    if (cells_of(text, separator).size() > 1) return separator;
  }
  return ' ';
}

Cells words_of(std::string_view text, std::string_view also) {
  Cells words(1);
  for (const char letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || also.find(letter) != std::string_view::npos) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  return words;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_number(std::string_view cell) {
  return is_digits(cell.substr(0, 1)) && cell.find_first_not_of("0123456789.,' e+") == std::string_view::npos;
}

std::int64_t read_size(const std::string& cell, const Line& line) {
  if (double number = 0; cell.find('e') != std::string::npos) {  // As NumPy writes it.
    const bool is_whole_cell =
        std::from_chars(cell.data(), cell.data() + cell.size(), number).ptr == cell.data() + cell.size();
    if (is_whole_cell && number >= 0 && number < 0x1p53 && number == std::floor(number))
      return static_cast<std::int64_t>(number);
  }
  if (cell.size() == 3 && cell.front() == '0' && is_digits(cell))
    line.refuse(fmt::format("'{0}' could be the end of a number such as 4,{0}; write plain digits", cell));
  Cells groups = split(cell, ".,' ");
  const std::size_t last_mark = cell.find_last_of(".,");
  const bool ends_in_zeros = groups.size() > 1 && last_mark != std::string::npos &&
                             last_mark + 1 + groups.back().size() == cell.size() &&
                             groups.back().find_first_not_of('0') == std::string::npos;
  if (ends_in_zeros && groups.size() == 2 && groups[1].size() == 3 && groups[0].size() <= 3)
    line.refuse(fmt::format("'{}' could be {} or {}000; write plain digits", cell, groups[0], groups[0]));
  if (ends_in_zeros && (groups.back().size() != 3 || groups.size() == 2)) groups.pop_back();
  std::string digits;
  for (const std::string& group : groups) {
    if (!is_digits(group) || (!digits.empty() && group.size() != 3))
      line.refuse(fmt::format("'{}' is not a whole number", cell));
    digits += group;
  }
  std::int64_t size = std::numeric_limits<std::int64_t>::max();  // If it is too large to read.
  std::from_chars(digits.data(), digits.data() + digits.size(), size);
  return size;
}

}  // namespace fp4check::table
