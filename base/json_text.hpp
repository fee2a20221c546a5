// The one way from a file's text to JSON.
#pragma once

#include <string_view>

namespace fp4check {

enum class JsonComments : bool { kRefused, kSkipped };

// Throws an InputError that opens with `subject` for a repeated key, which parsing would hide, and for nesting so deep
// that a copy of the document would overflow the stack. Bad syntax is left to the parser.
void screen_json(std::string_view text, std::string_view subject, JsonComments comments);

// `Json` is one of nlohmann's document types. Bad syntax throws its own exception.
template <typename Json>
[[nodiscard]] Json parse_json(std::string_view text, std::string_view subject,
                              JsonComments comments = JsonComments::kRefused) {
  screen_json(text, subject, comments);
  return Json::parse(text, nullptr, true, comments == JsonComments::kSkipped);
}

}  // namespace fp4check
