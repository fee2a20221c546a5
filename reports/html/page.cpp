#include "reports/html/page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/wording.hpp"
#include "reports/html/style.hpp"

namespace fp4check::reports::html {
namespace {

// These would show the rest of a name, or of its sentence, backwards.
std::string without_direction_controls(std::string text) {
  constexpr std::size_t kBytes = 3;
  for (std::size_t i = 0; i + kBytes <= text.size(); ++i) {
    const std::string_view letter = std::string_view(text).substr(i, kBytes);
    const bool turns = (letter >= "\xE2\x80\xAA" && letter <= "\xE2\x80\xAE") ||  // U+202A to U+202E
                       (letter >= "\xE2\x81\xA6" && letter <= "\xE2\x81\xA9");    // U+2066 to U+2069
    if (turns) text.replace(i, kBytes, "?");
  }
  return text;
}

std::string table_row(std::span<const Column> columns, std::span<const std::string> cells) {
  std::string row = fmt::format(R"(<tr><th scope="row"><div>{}</div></th>)", cells.front());
  for (std::size_t i = 1; i < cells.size(); ++i) {
    if (i + 1 == cells.size() && cells.size() < columns.size()) {
      row += fmt::format(R"(<td class="prose" colspan="{}">{}</td>)", columns.size() - i, cells[i]);
    } else {
      row += fmt::format("<td{}>{}</td>", columns[i].is_prose ? R"( class="prose")" : "", cells[i]);
    }
  }
  return row + "</tr>\n";
}

}  // namespace

std::string escape(std::string_view text) { return without_direction_controls(escape_markup(text)); }

std::string name(std::string_view text) {
  std::string breakable;
  for (const char letter : escape(text)) {
    breakable += letter;
    if (letter == '/') breakable += "<wbr>";
  }
  return fmt::format(R"(<bdi class="name">{}</bdi>)", breakable);
}

std::string paragraph(std::string_view text) { return fmt::format("<p>{}</p>\n", escape(text)); }

std::string section(std::string_view id, std::string_view heading, std::string_view html) {
  return fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n{}</section>\n", escape(id), escape(heading), html);
}

std::string folded(std::string_view summary, std::string_view html) {
  return fmt::format("<details><summary>{}</summary>{}</details>\n", escape(summary), html);
}

std::string notes(std::span<const std::string> html) {
  return html.empty() ? "" : fmt::format("<ul class=\"notes\"><li>{}</li></ul>\n", fmt::join(html, "</li><li>"));
}

std::string table(std::string_view label, std::span<const Column> columns,
                  std::span<const std::vector<std::string>> html) {
  std::string head, body;
  for (const Column& column : columns) {
    head += fmt::format(R"(<th scope="col"{}>{}</th>)", column.is_prose ? R"( class="prose")" : "", column.html);
  }
  for (const auto& cells : html) body += table_row(columns, cells);
  // With a tab stop, the arrow keys can scroll it.
  return fmt::format(R"(<div class="scroll" role="region" tabindex="0" aria-label="{}"><table>
<thead><tr>{}</tr></thead>
<tbody>
{}</tbody></table></div>
)",
                     escape(label), head, body);
}

std::string page(std::string_view title, std::string_view html) {
  constexpr std::string_view kPolicy =
      "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{0}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{1}</title>
<style>{2}</style>
</head>
<body>
<main>
<h1>{1}</h1>
{3}</main>
</body>
</html>
)",
                     kPolicy, escape(title), kStyle, html);
}

}  // namespace fp4check::reports::html
