#include "base/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <numeric>
#include <system_error>
#include <vector>

#include "base/errors.hpp"
#include "base/words.hpp"

namespace fp4check {
namespace {

class Converter {
 public:
  Converter(const char* from, const char* to) : handle_(iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(handle_) == -1)
      throw std::system_error(errno, std::generic_category(), std::string("the C library cannot read ") + from);
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(handle_); }

  // Takes from the front of `bytes` until `room` is full or a character is not valid. Returns the bytes it wrote.
  std::size_t convert(std::string_view& bytes, std::span<std::byte> room) const {
    char* from = const_cast<char*>(bytes.data());
    char* to = reinterpret_cast<char*>(room.data());
    std::size_t unread = bytes.size(), unused = room.size();
    iconv(handle_, &from, &unread, &to, &unused);
    bytes.remove_prefix(bytes.size() - unread);
    return room.size() - unused;
  }

 private:
  iconv_t handle_;
};

std::string from_utf16(std::string_view bytes, std::string_view origin) {
  std::string text(2 * bytes.size(), '\0');
  text.resize(Converter("UTF-16", "UTF-8").convert(bytes, std::as_writable_bytes(std::span(text))));
  if (!bytes.empty()) throw InputError(std::string(origin) + ": this UTF-16 text is damaged; save it again as UTF-8");
  return text;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = costs[j];
      costs[j] = std::min({replaced, costs[j] + 1, costs[j - 1] + 1});
    }
  }
  return costs.back();
}

// The length of the printable character that `bytes` starts with, or 0.
std::size_t printable_length(std::string_view bytes, const Converter& decoder) {
  std::string_view rest = bytes;
  wchar_t code = 0;
  decoder.convert(rest, std::as_writable_bytes(std::span(&code, 1)));
  const bool is_control = (code < 0x20 && code != '\n') || (code >= 0x7F && code < 0xA0);
  const bool fits_xml = code <= 0x10FFFF && (code | 1) != 0xFFFF;
  return !is_control && fits_xml ? bytes.size() - rest.size() : 0;
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string normalise_text(std::string_view bytes, std::string_view origin) {
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::string text = is_utf16 ? from_utf16(bytes, origin) : std::string(bytes);
  text = replace_all(text, "\xEF\xBB\xBF", "");
  text = replace_all(text, "\r\n", "\n");
  text = replace_all(text, "\r", "\n");
  text = replace_all(text, "\xC2\xA0", " ");
  return text;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> known) {
  return *std::ranges::min_element(known, {}, [word](std::string_view name) { return edit_distance(word, name); });
}

std::string printable(std::string_view bytes) {
  const Converter decoder("UTF-8", "WCHAR_T");
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = printable_length(bytes, decoder);
    if (length > 0) {
      text += bytes.substr(0, length);
    } else {
      text += bytes[0] == '\t' ? ' ' : '?';
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::string joined_with_and(std::span<const std::string> items) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += items[i];
  }
  return text;
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-+=.,/:@").find(letter) != std::string_view::npos;
  };
  std::string text(word);
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return text;
  text = replace_all(text, "'", R"('\'')");
  return '\'' + text + '\'';
}

}  // namespace fp4check
