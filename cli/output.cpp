#include "cli/output.hpp"

#include <cerrno>
#include <cstring>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "base/subprocess.hpp"

namespace fp4check::cli {
namespace {

int print_error = 0;  // A stream remembers that a write failed, but not why.

void print_now(std::string_view text, std::FILE* stream) {
  if (std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0) print_error = errno;
}

}  // namespace

std::FILE* text_stream(const Options& options) { return options.json_path == "-" ? stderr : stdout; }

void print_section(std::string_view text, const Options& options, bool is_first) {
  print_now(fmt::format("{}{}", is_first ? "" : "\n", text), text_stream(options));
}

void require_all_printed(const Options& options) {
  for (std::FILE* stream : {stdout, text_stream(options)}) {
    print_now("", stream);
    if (std::ferror(stream) == 0) continue;
    fail("cannot write standard {}: {}", stream == stdout ? "output" : "error",
         print_error == 0 ? "a write failed" : std::strerror(print_error));
  }
}

void write_json(std::string_view text, const Options& options) {
  if (options.json_path == "-") {
    print_now(text, stdout);
  } else if (options.json_path) {
    write_file_atomically(*options.json_path, text);
  }
}

void write_markdown(std::string_view text, const Options& options) {
  if (!options.markdown_path) return;
  if (is_job_summary(*options.markdown_path)) {
    // Another step may have left its last line or its block of HTML open, and a blank line ends both.
    append_to_file(*options.markdown_path, "\n\n", fmt::format("{}\n", text));
  } else {
    write_file_atomically(*options.markdown_path, text);
  }
}

bool is_job_summary(const std::filesystem::path& path) {
  const std::string summary = environment_variable("GITHUB_STEP_SUMMARY");
  return !summary.empty() && is_same_file(path, summary);
}

}  // namespace fp4check::cli
