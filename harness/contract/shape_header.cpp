#include "harness/contract/shape_header.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check::table {
namespace {

constexpr std::size_t kMostColumns = 256;

// What people call the sizes of a product.
constexpr auto kSizeWords = std::to_array<std::string_view>(
    {"row",   "rows",      "col",       "cols",   "column",  "columns", "batch",  "batches", "in",       "out",
     "input", "inputs",    "inner",     "output", "outputs", "outer",   "hidden", "experts", "features", "dim",
     "dims",  "dimension", "reduction", "depth",  "width",   "height",  "length", "channels"});

// With those, the words of a remark that leaves the meaning alone. "K (bytes)" and "M (tokens)" do not.
constexpr auto kCountWords = std::to_array<std::string_view>(
    {"size", "count", "number", "num", "no", "of", "elements", "elems", "values", "items", "units", "int", "matrix"});

bool is_size_name(std::string_view word) { return contains(std::span(kColumnNames).first(3), word); }

// "k" for "k (cols)" and for Markdown's "**k**".
std::string name_in(const std::string& cell) {
  std::string name = cell.substr(0, cell.find_first_of("(["));
  std::erase_if(name, [](char letter) { return letter == '*' || letter == '`' || letter == ' '; });
  return is_size_name(name) || name == "n" ? name : cell;
}

void require_plain_remark(const std::string& cell, const Line& line) {
  for (const std::string& word : words_of(cell.substr(std::min(cell.find_first_of("(["), cell.size())))) {
    if (contains(kSizeWords, word) || contains(kCountWords, word)) continue;
    line.refuse(fmt::format(
        "'{}' is not understood; the columns are m (rows), k (elements of a row), l (batches) and n (tokens)", cell));
  }
}

// Between spaces, a remark in brackets stays with the name before it.
Cells header_cells(std::string_view text, char separator) {
  Cells cells;
  for (std::string& cell : cells_of(text, separator)) {
    const bool is_open = !cells.empty() && cells.back().find_first_of("([") != std::string::npos &&
                         cells.back().find_first_of(")]") == std::string::npos;
    if (separator == ' ' && !cells.empty() && (is_open || cell.starts_with('(') || cell.starts_with('['))) {
      cells.back() += " " + cell;
    } else {
      cells.push_back(std::move(cell));
    }
  }
  return cells;
}

std::int64_t count_size_names(const Cells& cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return is_size_name(name_in(cell)); });
}

// "km" for "K and M" and for "KxM".
std::string size_letters(std::string_view text) {
  std::string letters;
  for (const std::string& word : words_of(text, "_")) {
    const bool is_product = word.size() > 2 && word[1] == 'x' && word.find_first_not_of("mklnx") == std::string::npos;
    if (is_product || is_size_name(word) || word == "n") letters += word;
  }
  std::erase(letters, 'x');
  return letters;
}

bool is_year(const std::string& digits) { return digits.size() == 4 && digits >= "1990" && digits < "2040"; }

Cells numbers_in(std::string word) {
  std::ranges::replace_if(word, [](char letter) { return (letter < '0' || letter > '9') && letter != '.'; }, ' ');
  Cells numbers = words_of(word, ".");
  std::erase_if(numbers, [](const std::string& number) { return number.find_first_not_of('.') == std::string::npos; });
  return numbers;
}

}  // namespace

std::optional<Header> read_header(const Line& line) {
  // NumPy puts its header in a comment. A # that is a cell by itself heads a column of row numbers.
  const std::string_view whole = trim(line.text);
  const bool in_comment = whole.starts_with('#') && whole.find_first_of("\t;|,") != 1;
  const std::string_view text = in_comment ? whole.substr(1) : std::string_view(line.text);
  Header header{line};
  Cells cells;
  for (const char separator : {'\t', ';', '|', ',', 'x', ' '}) {
    Cells parted = header_cells(text, separator);
    if (parted.size() > kMostColumns || count_size_names(parted) <= count_size_names(cells)) continue;
    if (separator == ' ' && count_size_names(cells) >= 2) continue;
    cells = std::move(parted);
    header.separator = separator;
  }
  const std::int64_t named = count_size_names(cells);
  if (named < 2 || std::ranges::any_of(cells, is_digits) || (in_comment && named < std::ssize(cells))) return {};
  for (const std::string& cell : cells) {
    header.columns.push_back(name_in(cell));
    const bool counts_tokens = header.columns.back() == "n" && cell.find("tokens") != std::string::npos;
    if ((is_size_name(header.columns.back()) || header.columns.back() == "n") && !counts_tokens)
      require_plain_remark(cell, line);
  }
  for (const std::string_view key : std::span(kColumnNames).first(4)) {
    const auto count = std::ranges::count(header.columns, key);
    if (count > 1) line.refuse(fmt::format("there are two columns {}", key));
    if (count == 0 && key != "l" && key != "n")
      line.refuse(fmt::format("there is no column {}; the columns are m, k, l and n", key));
  }
  return header;
}

void require_no_unknown_header(const Line& title, bool is_comment, const Line& row) {
  const std::string letters = size_letters(title.text);
  if (letters == "mkl" || letters == "mkln") return;
  const auto size_words = std::ranges::count_if(words_of(title.text), [](const std::string& word) {
    return contains(kSizeWords, word) || is_size_name(word) || word == "n";
  });
  const std::string names = is_comment ? title.text.substr(title.text.find_last_of("#:") + 1) : title.text;
  const char separator = separator_of(names);
  Cells cells = cells_of(names, separator);
  std::erase(cells, "");
  const bool is_row_spaced = separator_of(row.text) == ' ' && row.text.find('x') == std::string::npos;
  // A comment is prose far more often than a header, so it has to name the sizes and nothing else.
  const bool could_be_header =
      is_comment ? letters.size() == 3 || (cells.size() == 3 && size_words >= 2)
                 : letters.size() >= 2 || size_words >= 2 || (cells.size() >= 3 && (separator != ' ' || is_row_spaced));
  if (could_be_header) {
    title.refuse("this could be a header, and the columns that are known are m, k, l and n; name them above the rows");
  }
}

std::int64_t count_sizes(std::string_view text) {
  std::int64_t count = 0;
  for (const std::string& word : words_of(text, ".:/-")) {
    const Cells numbers = numbers_in(word);
    const Cells factors = split(word, "x");
    const bool is_product = factors.size() > 1 && is_digits(factors[1].substr(0, 1));
    const bool is_time = word.find(':') == 2 && is_digits(word.substr(0, 2));
    const bool is_name = word.find_first_not_of("0123456789.:/-mkle") != std::string::npos;
    if (is_product || (!is_time && !is_name && std::ranges::none_of(numbers, is_year))) count += std::ssize(numbers);
  }
  return count;
}

}  // namespace fp4check::table
