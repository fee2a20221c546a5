#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "harness/contract.hpp"
#include "harness/shape_text.hpp"
#include "harness/text.hpp"
#include "reference/errors.hpp"

namespace fp4check {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t kMostShapes = 4096;
constexpr auto kColumnNames = std::to_array<std::string_view>({"m", "k", "l", "seed"});
constexpr std::array kSizes{&Shape::m, &Shape::k, &Shape::l};

struct Line {
  std::string text;  // In lower case.
  std::string where;

  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}: {}", where, printable(cause)));
  }
};

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Outside quotes.
Cells split(std::string_view text, std::string_view separators) {
  Cells cells(1);
  bool quoted = false;
  for (const char letter : text) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (!quoted && separators.find(letter) != std::string_view::npos) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

Cells cells_of(std::string_view text) {
  for (const std::string_view separator : {"\t", ";", "|", ","}) {
    if (Cells cells = split(text, separator); cells.size() > 1) return cells;
  }
  Cells words = split(text, " ");
  std::erase(words, "");
  return words;
}

// Also as a spreadsheet shows it: 4096.00, 4,096 or 4 096. Only 4.000 and its like could be read in two ways.
std::int64_t read_size(const std::string& cell, const Line& line) {
  if (double number = 0; cell.find('e') != std::string::npos) {  // As NumPy writes it.
    const bool is_number =
        std::from_chars(cell.data(), cell.data() + cell.size(), number).ptr == cell.data() + cell.size();
    if (is_number && number >= 0 && number < 0x1p53 && number == std::floor(number))
      return static_cast<std::int64_t>(number);
  }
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

[[noreturn]] void refuse_key(const std::string& key, const Line& line) {
  line.refuse(fmt::format("'{}' is not known here; the nearest is {}", key, nearest(key.substr(0, 64), kColumnNames)));
}

bool is_keyed(const Line& line) {
  return std::ranges::any_of(split(line.text, ";,\t"), [](const std::string& cell) {
    const Cells pair = split(cell, ":=");
    return pair.size() == 2 && contains(std::span(kColumnNames).first(3), pair[0]);
  });
}

Shape read_keyed(const Line& line) {
  Shape shape;
  std::vector<std::string> seen;
  for (const std::string& cell : split(line.text, line.text.find(';') == std::string::npos ? ",\t" : ";")) {
    if (cell.empty()) continue;
    const Cells pair = split(cell, ":=");
    if (pair.size() != 2) line.refuse(fmt::format("'{}' is not a key and its value, such as k: 256", cell));
    const auto key = std::ranges::find(kColumnNames, pair[0]) - kColumnNames.begin();
    if (key == std::ssize(kColumnNames)) refuse_key(pair[0], line);
    if (contains(seen, pair[0])) line.refuse(pair[0] + " is given twice");
    seen.push_back(pair[0]);
    if (key < std::ssize(kSizes)) shape.*kSizes[key] = read_size(pair[1], line);
  }
  if (!contains(seen, "m") || !contains(seen, "k")) line.refuse("it needs both m and k");
  return shape;
}

bool is_header(const Line& line) {
  const Cells cells = cells_of(line.text);
  const auto count = std::ranges::count_if(
      cells, [](const std::string& cell) { return contains(std::span(kColumnNames).first(3), cell); });
  return count >= 2 && !is_keyed(line) && std::ranges::none_of(cells, is_digits) && std::ssize(cells) <= 32;
}

// Other columns are the user's own, unless one of ours is missing.
Cells read_header(const Line& line) {
  const Cells header = cells_of(line.text);
  const auto unknown = std::ranges::find_if(
      header, [](const std::string& cell) { return !cell.empty() && !contains(kColumnNames, cell); });
  for (const std::string_view key : std::span(kColumnNames).first(3)) {
    if (std::ranges::count(header, key) > 1) line.refuse(fmt::format("there are two columns {}", key));
    if (contains(header, key)) continue;
    if (unknown != header.end())
      line.refuse(fmt::format("there is no column {}; if '{}' is that, rename it", key, *unknown));
    if (key != "l") line.refuse(fmt::format("there is no column {}", key));
  }
  return header;
}

Shape read_row(const Line& line, Cells header) {
  Cells cells = cells_of(line.text);
  if (header.empty()) {
    std::erase(cells, "");
    if (cells.size() == 1) return parse_shape(cells[0], line.where);
    if (line.text.find('x') != std::string::npos) return parse_shape(line.text, line.where);
    header = {"m", "k", "l"};
    if (cells.size() != header.size()) line.refuse("with no header, a line holds three numbers: M, K and L");
  }
  while (cells.size() > header.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() > header.size()) line.refuse("it has more cells than the header");
  cells.resize(header.size());
  Shape shape;
  for (std::size_t key = 0; key < kSizes.size(); ++key) {
    const auto column = std::ranges::find(header, kColumnNames[key]);
    if (column != header.end()) shape.*kSizes[key] = read_size(cells[column - header.begin()], line);
  }
  return shape;
}

bool looks_like_data(const Line& line) {
  const Cells cells = cells_of(line.text);
  const Cells factors = split(line.text, "x");
  const auto is_number = [](const std::string& cell) {
    return is_digits(cell.substr(0, 1)) && cell.find_first_not_of("0123456789.,' e+") == std::string::npos;
  };
  return is_keyed(line) || std::ranges::count_if(cells, is_number) >= 2 ||
         (factors.size() > 1 && is_digits(factors[0]));
}

// A spreadsheet's errors begin in the same way.
bool is_comment(std::string_view line) {
  const auto is_error = [line](std::string_view error) { return line.starts_with(error); };
  return line.starts_with('#') &&
         std::ranges::none_of(std::array{"#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!"}, is_error);
}

std::vector<Line> lines_of(std::string_view bytes, std::string_view origin) {
  const std::string text = to_lower(normalise_text(bytes));
  std::vector<Line> lines;
  std::size_t number = 0;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string line = text.substr(start, end - start);
    ++number;
    start = end + 1;
    const bool is_empty = line.find_first_not_of(" \t;,|\"-:") == std::string::npos;
    if (is_empty || line.starts_with("```")) continue;
    Line kept{line, fmt::format("{}:{}", origin, number)};
    if (is_comment(trim(line))) {  // NumPy puts its header in one.
      kept.text = line.substr(line.find('#') + 1);
      if (!is_header(kept) || cells_of(kept.text).size() != kSizes.size()) continue;
    }
    lines.push_back(std::move(kept));
  }
  return lines;
}

}  // namespace

std::vector<Shape> parse_shape_list(std::string_view bytes, std::string_view origin) {
  const std::vector<Line> lines = lines_of(bytes, origin);
  // What comes before the first header or shape is a title.
  auto first = std::ranges::find_if(lines, [](const Line& line) { return is_header(line) || looks_like_data(line); });
  if (first != lines.end() && first + 1 != lines.end() && is_header(first[1]) && !is_keyed(*first)) ++first;
  Cells header;

  std::vector<Shape> shapes;
  for (const Line& line : std::span(first, lines.end())) {
    if (is_header(line)) {
      header = read_header(line);
      continue;
    }
    const Shape shape = is_keyed(line) ? read_keyed(line) : read_row(line, header);
    require_within_limits(shape, 1, line.where);
    if (!contains(shapes, shape)) shapes.push_back(shape);
    if (shapes.size() > kMostShapes) line.refuse(fmt::format("a list holds at most {} shapes", kMostShapes));
  }
  if (shapes.empty())
    throw InputError(
        fmt::format("{}: it holds no shape; write lines such as 128,256,1 or m: 128; k: 256; l: 1", origin));
  return shapes;
}

}  // namespace fp4check
