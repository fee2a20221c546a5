// Numbers and names as every kind of report writes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fp4check {

// "12,345"
[[nodiscard]] std::string with_commas(std::int64_t number);

// "case" or "cases"
[[nodiscard]] std::string plural(std::int64_t count, std::string_view noun);

// "1 overflow", "2 overflows"
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun);

// Printable, and with spaces for its line breaks.
[[nodiscard]] std::string one_line(std::string_view bytes);

// Printable, and fit for an element or an attribute of XML or HTML.
[[nodiscard]] std::string escape_markup(std::string_view bytes);

}  // namespace fp4check
