// The frame and parts of a page that needs no script and no other file. A parameter named `html` is trusted as markup;
// every other string is text, and is escaped.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fp4check::reports::html {

// Safe between tags and inside a quoted attribute, whatever the bytes.
[[nodiscard]] std::string escape(std::string_view text);

// A name that a user chose. It may break anywhere, and cannot turn the direction of the text around it.
[[nodiscard]] std::string name(std::string_view text);

[[nodiscard]] std::string paragraph(std::string_view text);
[[nodiscard]] std::string section(std::string_view id, std::string_view heading, std::string_view html);

// Shut until the reader opens it.
[[nodiscard]] std::string folded(std::string_view summary, std::string_view html);

// Small print. Empty if there are no items.
[[nodiscard]] std::string notes(std::span<const std::string> html);

struct Column {
  std::string html;
  bool is_prose = false;  // Otherwise it holds figures.
};

// The first cell of a row heads it. The last cell of a short row is prose, and takes the columns that are left. A table
// that is too wide scrolls by itself.
[[nodiscard]] std::string table(std::string_view label, std::span<const Column> columns,
                                std::span<const std::vector<std::string>> html);

[[nodiscard]] std::string page(std::string_view title, std::string_view html);

}  // namespace fp4check::reports::html
