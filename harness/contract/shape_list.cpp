#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/errors.hpp"
#include "base/table_text.hpp"
#include "base/text.hpp"
#include "harness/contract/contract.hpp"
#include "harness/contract/shape_header.hpp"
#include "harness/contract/shape_text.hpp"

namespace fp4check::table {
namespace {

constexpr std::size_t kMostShapes = 4096;
constexpr std::array kSizes{&Shape::m, &Shape::k, &Shape::l, &Shape::n};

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

bool is_crossed(const Line& line) {
  const Cells factors = split(line.text, "x");
  return factors.size() > 1 && is_digits(factors[0]);
}

bool is_bare_row(const Line& line) {
  Cells cells = cells_of(line.text, separator_of(line.text));
  std::erase(cells, "");
  return cells.size() > 1 && std::ranges::all_of(cells, is_number);
}

// A spreadsheet's errors begin in the same way, and so may a row that is labelled with its rank.
bool is_comment(const Line& line, const std::optional<Header>& header) {
  const std::string_view text = trim(line.text);
  if (!text.starts_with('#')) return false;
  if (header && is_digits(text.substr(1, 1)) && !contains(kColumnNames, header->columns.front())) return false;
  return std::ranges::none_of(std::array{"#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!"},
                              [text](std::string_view error) { return text.starts_with(error); });
}

Shape read_bare(const Line& line) {
  Cells cells = cells_of(line.text, separator_of(line.text));
  std::erase(cells, "");
  if (cells.size() == 1) return parse_shape(cells[0], line.where);
  if (line.text.find('x') != std::string::npos) return parse_shape(line.text, line.where);
  if (cells.size() != 3)
    line.refuse("with no header, a line holds three numbers: M, K and L; for tokens write MxKxLxN");
  return {read_size(cells[0], line), read_size(cells[1], line), read_size(cells[2], line)};
}

// One for each column.
Cells cells_under(const Header& header, const Line& line) {
  const bool is_parted_alike = header.separator != ' ' && cells_of(line.text, header.separator).size() > 1;
  const char separator = is_parted_alike ? header.separator : separator_of(line.text);
  Cells cells = cells_of(line.text, separator);
  while (cells.size() > header.columns.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() > header.columns.size()) line.refuse("it has more cells than the header");
  // Spaces do not show which cell is the empty one.
  if (separator == ' ' && cells.size() < header.columns.size()) line.refuse("it has fewer cells than the header");
  cells.resize(header.columns.size());
  return cells;
}

Shape read_cells(const Header& header, const Cells& cells, const Line& line) {
  Shape shape;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const std::string& column = header.columns[i];
    const auto key = std::ranges::find(kColumnNames, column) - kColumnNames.begin();
    if (key < std::ssize(kSizes)) shape.*kSizes[key] = read_size(cells[i], line);
    if (key < std::ssize(kColumnNames) || !is_number(cells[i])) continue;
    if (!contains(header.columns, "l") && !column.empty())
      header.line.refuse(fmt::format("there is no column l; if '{}' is that, rename it, and else add one", column));
  }
  return shape;
}

bool is_summary_label(const std::string& cell) {
  const Cells words = words_of(cell, "_");
  return contains(words, "total") ||
         (words.size() == 1 && contains(std::array{"totals", "subtotal", "sum", "average", "avg", "mean"}, words[0]));
}

class ShapeList {
 public:
  void add(const Line& line, const std::optional<Header>& header) {
    // A row's label may look like a key.
    const bool keyed =
        is_keyed(line) && !(header && std::ranges::any_of(cells_of(line.text, header->separator), is_number));
    const Cells cells = header && !keyed ? cells_under(*header, line) : Cells();
    const Shape shape = keyed ? read_keyed(line) : (header ? read_cells(*header, cells, line) : read_bare(line));
    const bool has_l = !header || contains(header->columns, "l");
    const bool is_sum = rows_ > 0 && shape.m == sum_.m && shape.k == sum_.k && (!has_l || shape.l == sum_.l);
    if (std::ranges::any_of(cells, is_summary_label)) {
      if (!is_sum) line.refuse("this looks like a summary of other rows; remove it, or rename it if it is a shape");
      return;
    }
    // Shapes that grow in even steps are sums too, but seldom in L as well.
    const bool could_be_total = is_sum && rows_ > 1 && !cells.empty() && (has_l || cells.size() > 2);
    doubtful_ = could_be_total ? &line : nullptr;
    require_within_spread_limits(shape, 1, line.where);
    for (const auto size : kSizes) sum_.*size += shape.*size;
    ++rows_;
    if (!contains(shapes_, shape)) shapes_.push_back(shape);
    if (shapes_.size() > kMostShapes) line.refuse(fmt::format("a list holds at most {} shapes", kMostShapes));
  }

  std::vector<Shape> finish(std::string_view origin) const {
    if (doubtful_ != nullptr)
      doubtful_->refuse("this last row is the sum of the others; remove it, or move it up if it is a shape");
    if (shapes_.empty())
      throw InputError(
          fmt::format("{}: it holds no shape; write lines such as 128,256,1 or m: 128; k: 256; l: 1", origin));
    return shapes_;
  }

 private:
  std::vector<Shape> shapes_;
  Shape sum_{0, 0, 0, 0};
  std::int64_t rows_ = 0;
  const Line* doubtful_ = nullptr;
};

// What stands above the first header or shape is passed over, unless that could lose a shape or the order of its sizes.
void require_mere_titles(std::span<const Line> titles, const std::optional<Header>& header, const Line* first) {
  for (const Line& title : titles) {
    const bool is_remark = is_comment(title, std::nullopt);
    if (!is_remark && count_sizes(title.text) >= (header && contains(header->columns, "l") ? 3 : 2)) {
      if (!header && separator_of(title.text) != ' ') (void)read_bare(title);  // It may have a plainer reason.
      title.refuse("this could be a shape; write it as 128x256x1 or as a row under a header, or put # before a title");
    }
    if (!header && first != nullptr && !is_keyed(*first)) require_no_unknown_header(title, is_remark, *first);
  }
}

}  // namespace
}  // namespace fp4check::table

namespace fp4check {

std::vector<Shape> parse_shape_list(std::string_view bytes, std::string_view origin) {
  using table::Line;
  const std::vector<Line> lines = table::lines_of(bytes, origin);
  const auto header_in = [](const Line& line) {
    return table::is_keyed(line) ? std::nullopt : table::read_header(line);
  };
  const auto first = std::ranges::find_if(lines, [&header_in](const Line& line) {
    return header_in(line) || (!table::is_comment(line, std::nullopt) &&
                               (table::is_keyed(line) || table::is_crossed(line) || table::is_bare_row(line)));
  });
  std::optional<table::Header> header = first == lines.end() ? std::nullopt : header_in(*first);
  table::require_mere_titles({lines.begin(), first}, header, first == lines.end() ? nullptr : &*first);

  table::ShapeList list;
  for (const Line& line : std::span(first, lines.end())) {
    if (std::optional<table::Header> next = header_in(line)) {
      header = std::move(next);
    } else if (!table::is_comment(line, header)) {
      list.add(line, header);
    } else if (!header && !table::is_keyed(*first)) {
      table::require_no_unknown_header(line, true, *first);
    }
  }
  return list.finish(origin);
}

}  // namespace fp4check
