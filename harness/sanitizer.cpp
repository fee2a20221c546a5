#include "harness/sanitizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "harness/text.hpp"
#include "harness/toolchain/subprocess.hpp"
#include "harness/toolchain/words.hpp"
#include "reference/errors.hpp"

namespace fp4check {
namespace {

constexpr std::string_view kPrefix = "=========";

std::string find_sanitizer() {
  for (const std::string& folder : {std::string(), environment_variable("CUDA_HOME") + "/bin/",
                                    environment_variable("CUDA_PATH") + "/bin/", std::string("/usr/local/cuda/bin/")}) {
    if (std::string path = find_program(folder + "compute-sanitizer"); !path.empty()) return path;
  }
  throw CannotCheck("--sanitize needs compute-sanitizer, of the CUDA Toolkit; put it on PATH or set CUDA_HOME");
}

// "at f(int *)+0x60 in k.cu:10" loses the offset, which differs between the copies of an unrolled loop.
std::string without_offset(std::string line) {
  const std::size_t start = line.find("+0x");
  if (start != std::string::npos) line.erase(start, line.find_first_not_of("0123456789abcdef", start + 3) - start);
  return line.substr(0, line.ends_with(" hazards]") ? line.rfind(" [") : std::string::npos);
}

bool is_trouble_of_the_tool(std::string_view headline) {
  if (headline.find("Race reported") != std::string_view::npos) return false;
  return headline.starts_with("Error:") || headline.starts_with("Internal Sanitizer Error");
}

bool is_chatter(std::string_view line) {
  const bool is_warning = line.starts_with("Warning:") && line.find("Race reported") == std::string_view::npos;
  return is_warning || line == "COMPUTE-SANITIZER" || line.find(" SUMMARY:") != std::string_view::npos;
}

// A headline, and the indented lines after it.
std::vector<std::string> first_report(std::string_view printed) {
  std::vector<std::string> lines;
  for (const std::string& whole : split_words(printed, "\n")) {
    if (!whole.starts_with(kPrefix)) continue;
    const std::string_view line = trim(std::string_view(whole).substr(kPrefix.size()));
    const bool is_detail = !line.empty() && whole.substr(kPrefix.size()).starts_with("  ");
    if (!lines.empty() && !is_detail) break;
    if (is_detail ? !lines.empty() : !line.empty() && !is_chatter(line))
      lines.push_back(without_offset(printable(line)));
  }
  return lines;
}

}  // namespace

std::vector<std::string> sanitizer_command(Sanitizer tool) {
  std::vector<std::string> words{find_sanitizer(), "--tool", std::string(name_of(tool))};
  // Its print limit counts over the whole run. A failed API call is for the kernel to report.
  words.insert(words.end(), {"--target-processes", "all", "--print-limit", "0", "--show-backtrace", "device",
                             "--report-api-errors", "no", "--launch-timeout", "0"});
  // The harness fills all of shared memory before each call, which is slow to track. initcheck has to see its writes.
  if (tool != Sanitizer::kInitcheck) {
    words.insert(words.end(),
                 {"--kernel-name-exclude", "kns=fp4check_place", "--kernel-name-exclude", "kns=fp4check_collect"});
  }
  return words;
}

std::optional<SanitizerReport> parse_sanitizer_report(std::string_view printed) {
  const std::vector<std::string> lines = first_report(printed);
  if (lines.empty()) return std::nullopt;
  if (is_trouble_of_the_tool(lines.front())) throw CannotCheck("compute-sanitizer says: " + lines.front());
  std::string_view headline = lines.front();
  for (const std::string_view grade : {"Error: ", "Warning: "}) {
    if (headline.starts_with(grade)) headline.remove_prefix(grade.size());
  }
  SanitizerReport report{std::string(headline), std::string(headline)};
  constexpr std::size_t kMostLines = 6;
  for (std::size_t i = 1; i < std::min(lines.size(), kMostLines); ++i) {
    const std::string& line = lines[i];
    if (line.starts_with("at ") || line.starts_with("Device Frame")) report.cause += " " + line;
    const bool goes_on = line.starts_with("at ") || line.starts_with("by ") || line.starts_with("and ");
    if (!line.starts_with("Address ")) report.text += (goes_on ? " " : "; ") + line;
  }
  return report;
}

}  // namespace fp4check
