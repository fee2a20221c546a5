// Shapes as text, and the helpers for text that people wrote. The C library is the judge of Unicode.
#include "base/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "fuzz/targets/support.hpp"
#include "harness/contract/contract.hpp"
#include "harness/contract/shape_text.hpp"

namespace fp4check {
namespace {

constexpr std::string_view kBlank = " \t\r\n";

// Nothing unless the text is valid UTF-8.
std::optional<std::string> converted(std::string text, iconv_t converter) {
  std::string result(4 * text.size(), '\0');
  char* from = text.data();
  char* to = result.data();
  std::size_t unread = text.size();
  std::size_t room = result.size();
  if (iconv(converter, &from, &unread, &to, &room) != 0) return std::nullopt;
  return result.substr(0, result.size() - room);
}

std::optional<std::string> as_utf16(const std::string& text, bool little_endian) {
  static const std::array converters{iconv_open("UTF-16BE", "UTF-8"), iconv_open("UTF-16LE", "UTF-8")};
  return converted(text, converters[little_endian ? 1 : 0]);
}

void check_shape(std::string_view input) {
  const auto read = [](std::string_view text) {
    return unless_refused<InputError>("--shape: ", [&] { return parse_shape(text, "--shape"); });
  };
  const std::optional<Shape> shape = read(input);
  if (!shape) return;
  require(within_spread_limits(*shape), "a shape is within the limits");
  require(read(to_string(*shape)) == shape, "a printed shape reads back the same");
  std::string plain;
  for (const char c : input) {
    const bool leading_zero = c == '0' && (plain.empty() || plain.ends_with('x'));
    if (!leading_zero && kBlank.find(c) == std::string_view::npos) plain += c == 'X' ? 'x' : c;
  }
  require(plain == to_string(*shape) || plain == to_string(*shape) + "x1",
          "a shape is what was written, but for blanks, case, leading zeros and an N of 1");
}

void check_shape_list(std::string_view input) {
  const auto read = [](std::string_view text) {
    return unless_refused<InputError>("list", [&] { return parse_shape_list(text, "list"); });
  };
  const auto shapes = read(input);
  if (!shapes) return;
  std::string table = "l;k;n;m\n";
  for (const Shape& shape : *shapes)
    table += std::to_string(shape.l) + ";" + std::to_string(shape.k) + ";" + std::to_string(shape.n) + ";" +
             std::to_string(shape.m) + "\n";
  require(read(table) == shapes, "a list reads back the same from a table");
}

void check_printable(std::string_view input) {
  const auto is_control = [](char c) { return (c >= 0 && c < ' ' && c != '\n') || c == '\x7F'; };
  const std::string text = printable(input);
  require(as_utf16(text, true).has_value(), "printable text is UTF-8");
  require(std::ranges::none_of(text, is_control), "printable text has no control character");
  require(printable(text) == text, "printable text stays as it is");
  require(text.size() == input.size(), "bytes are replaced one for one");
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<std::uint8_t>(input[i]);
    require(text[i] == input[i] || byte < ' ' || byte > '~', "printable ASCII is kept");
    const bool is_c1 = i > 0 && text[i - 1] == '\xC2' && static_cast<std::uint8_t>(text[i]) < 0xA0;
    require(!is_c1, "printable text has no 8-bit control character");
  }
}

std::string normalised(std::string_view bytes) { return normalise_text(bytes, "text"); }

void check_normalising(std::string_view input) {
  const auto any = unless_refused<InputError>("text: ", [&] { return normalised(input); });
  require(!any || any->find('\r') == std::string::npos, "line ends are plain");
  const std::string text(input);
  if (!as_utf16(text, true)) return;
  const std::string clean = normalised(text);
  require(normalised(clean) == clean, "normal text stays as it is");
  require(normalised("\xEF\xBB\xBF" + text) == clean, "a byte-order mark changes nothing");
  std::string with_crlf;
  for (const char c : clean) with_crlf += c == '\n' ? "\r\n" : std::string(1, c);
  require(normalised(with_crlf) == clean, "CR LF is one line end");
  for (const bool little_endian : {false, true}) {
    const std::string wide = *as_utf16("\xEF\xBB\xBF" + text, little_endian);
    require(normalised(wide) == clean, "UTF-16 reads as UTF-8 does");
  }
}

// What a POSIX shell makes of one word. Nothing if it would split or expand it.
std::optional<std::string> read_as_shell(std::string_view word) {
  std::string result;
  bool quoted = false;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (word[at] == '\'') {
      quoted = !quoted;
    } else if (!quoted && word.substr(at).starts_with("\\'")) {
      result += word[++at];
    } else if (quoted || std::string_view("|&;<>()$`\\\" \t\n*?[]#~!{}").find(word[at]) == std::string_view::npos) {
      result += word[at];
    } else {
      return std::nullopt;
    }
  }
  return quoted || word.empty() ? std::nullopt : std::optional(result);
}

void check_words(std::string_view input) {
  const std::string_view trimmed = trim(input);
  require(trim(trimmed) == trimmed && trim(" \t" + std::string(input) + "\r\n") == trimmed, "blanks go from both ends");
  const auto count_others = [](std::string_view text) {
    return std::ranges::count_if(text, [](char c) { return kBlank.find(c) == std::string_view::npos; });
  };
  require(count_others(trimmed) == count_others(input), "only blanks are trimmed");
  require(std::ranges::equal(to_lower(input), input,
                             [](char lower, char c) { return lower == (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }),
          "only A to Z are lowered");

  const std::string word(input.substr(0, 16));
  const std::string one_off = "_" + word;
  const std::string two_off = word + "__";
  require(nearest(word, std::array<std::string_view, 3>{two_off, one_off, word}) == word, "no edit is nearest");
  require(nearest(word, std::array<std::string_view, 2>{two_off, one_off}) == one_off, "one edit is nearer than two");
  require(read_as_shell(shell_quoted(input)) == input, "a shell reads a quoted word as it was");
}

}  // namespace

void fuzz_one(std::string_view input) {
  check_shape(input);
  check_shape_list(input);
  check_printable(input);
  check_normalising(input);
  check_words(input);
}

}  // namespace fp4check
