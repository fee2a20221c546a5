#include "base/wording.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/words.hpp"

namespace fp4check {

std::string with_commas(std::int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(text.begin() + at, ',');
  return text;
}

std::string plural(std::int64_t count, std::string_view noun) { return std::string(noun) + (count == 1 ? "" : "s"); }

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}", count, plural(count, noun));
}

std::string one_line(std::string_view bytes) { return replace_all(printable(bytes), "\n", " "); }

std::string escape_markup(std::string_view bytes) {
  std::string escaped;
  for (const char letter : printable(bytes)) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

}  // namespace fp4check
