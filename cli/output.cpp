#include "cli/output.hpp"

#include <fmt/core.h>

#include "reference/files.hpp"

namespace fp4check::cli {

std::FILE* text_stream(const Options& options) { return options.json_path == "-" ? stderr : stdout; }

void print_section(std::string_view text, const Options& options, bool is_first) {
  fmt::print(text_stream(options), "{}{}", is_first ? "" : "\n", text);
  std::fflush(text_stream(options));
}

void write_json(std::string_view text, const Options& options) {
  if (options.json_path == "-") {
    fmt::print("{}", text);
  } else if (options.json_path) {
    write_file_atomically(*options.json_path, text);
  }
}

}  // namespace fp4check::cli
