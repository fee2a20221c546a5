#include "cli/output.hpp"

#include <cerrno>
#include <cstring>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "base/subprocess.hpp"

namespace fp4check::cli {
namespace {

std::string print_failure;  // A stream remembers that a write failed, but not why.

void print_now(std::string_view text, std::FILE* stream) {
  const bool failed_now = std::fwrite(text.data(), 1, text.size(), stream) != text.size() || std::fflush(stream) != 0;
  if (!print_failure.empty() || std::ferror(stream) == 0) return;
  print_failure = fmt::format("cannot write standard {}: {}", stream == stdout ? "output" : "error",
                              failed_now ? std::strerror(errno) : "a write failed");
}

}  // namespace

std::FILE* text_stream(const ReportPaths& paths) { return paths.json == "-" ? stderr : stdout; }

void print_section(std::string_view text, const ReportPaths& paths) {
  static bool is_first = true;
  print_now(fmt::format("{}{}", std::exchange(is_first, false) ? "" : "\n", text), text_stream(paths));
}

void require_all_printed() {
  print_now("", stdout);
  if (!print_failure.empty()) throw InputError(print_failure);
}

void write_json(std::string_view text, const ReportPaths& paths) {
  if (paths.json == "-") {
    print_now(text, stdout);
  } else if (paths.json) {
    write_file_atomically(*paths.json, text);
  }
}

void write_markdown(std::string_view text, const ReportPaths& paths) {
  if (!paths.markdown) return;
  if (is_job_summary(*paths.markdown)) {
    // Another step may have left its last line or its block of HTML open, and a blank line ends both.
    append_to_file(*paths.markdown, "\n\n", fmt::format("{}\n", text));
  } else {
    write_file_atomically(*paths.markdown, text);
  }
}

bool is_job_summary(const std::filesystem::path& path) {
  const std::string summary = environment_variable("GITHUB_STEP_SUMMARY");
  return !summary.empty() && is_same_file(path, summary);
}

}  // namespace fp4check::cli
