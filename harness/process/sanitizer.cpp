#include "harness/process/sanitizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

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

// A headline, and the indented lines after it.
using Message = std::vector<std::string>;

std::vector<Message> messages_in(std::string_view printed) {
  std::vector<Message> messages;
  bool is_open = false;
  for (const std::string& whole : split_words(printed, "\n")) {
    if (!whole.starts_with(kPrefix)) continue;
    const std::string_view rest = std::string_view(whole).substr(kPrefix.size());
    const std::string line = without_offset(printable(trim(rest)));
    if (line.empty()) {
      is_open = false;
    } else if (!rest.starts_with("  ")) {
      messages.push_back({line});
      is_open = true;
    } else if (is_open) {
      messages.back().push_back(line);
    }
  }
  return messages;
}

bool starts_with_any(std::string_view line, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [line](std::string_view start) { return line.starts_with(start); });
}

std::string_view without_grade(std::string_view headline) {
  for (const std::string_view grade : {"Error: ", "Warning: "}) {
    if (headline.starts_with(grade)) headline.remove_prefix(grade.size());
  }
  return headline;
}

// A report has one of the headlines of CUDA 13.0's tool, or else points at device code, as no notice does.
bool is_report(const Message& message) {
  const std::string_view headline = without_grade(message.front());
  const auto holds = [headline](std::string_view words) { return headline.find(words) != std::string_view::npos; };
  const auto points_at_code = [](const std::string& line) {
    return starts_with_any(line, {"at ", "by thread (", "Device Frame:"});
  };
  return starts_with_any(
             headline, {"Invalid __", "Potential invalid __", "Uninitialized ", "Race reported ", "Deadlock detected ",
                        "Stack overflow", "Malloc/Free ", "Leaked ", "Host API memory access error"}) ||
         holds(" hazard detected") || holds(" error detected.") || holds(" encountered: ") ||
         std::any_of(message.begin() + 1, message.end(), points_at_code);
}

bool is_trouble_of_the_tool(std::string_view headline) {
  return starts_with_any(headline, {"Error", "Fatal", "Internal Sanitizer Error", "Internal error",
                                    "Inconsistent record", "Unknown record type"});
}

// Empty if there are only notices.
Message first_report(std::string_view printed) {
  for (const Message& message : messages_in(printed)) {
    if (!message.front().starts_with("Internal") && is_report(message)) return message;
    if (is_trouble_of_the_tool(message.front())) throw CannotCheck("compute-sanitizer says: " + message.front());
  }
  return {};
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
  const Message lines = first_report(printed);
  if (lines.empty()) return std::nullopt;
  const std::string_view headline = without_grade(lines.front());
  SanitizerReport report{std::string(headline), std::string(headline)};
  constexpr std::size_t kMostLines = 6;
  for (std::size_t i = 1; i < std::min(lines.size(), kMostLines); ++i) {
    const std::string& line = lines[i];
    if (line.starts_with("at ") || line.starts_with("Device Frame")) report.cause += " " + line;
    const bool goes_on = starts_with_any(line, {"at ", "by ", "and "});
    if (!line.starts_with("Address ")) report.text += (goes_on ? " " : "; ") + line;
  }
  return report;
}

}  // namespace fp4check
