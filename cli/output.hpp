// Where a command's text and JSON go.
#pragma once

#include <cstdio>
#include <string_view>

#include "cli/options.hpp"

namespace fp4check::cli {

// Standard output, unless the JSON goes there.
[[nodiscard]] std::FILE* text_stream(const Options& options);

void print_section(std::string_view text, const Options& options, bool is_first);

// Does nothing without --json.
void write_json(std::string_view text, const Options& options);

}  // namespace fp4check::cli
