#include "harness/toolchain/words.hpp"

#include <algorithm>
#include <array>

#include "ptx/lowering/lowering.hpp"

namespace fp4check {
namespace {

constexpr std::size_t kLongestError = 2000;  // One line about a template can fill a screen.

bool reports_error(std::string_view line) {
  // As gcc, clang, nvcc's front end, nvcc's tools and the linkers write them.
  constexpr std::array<std::string_view, 9> kMarks{
      " error: ",       ": error #",           " error   : ",       " fatal   : ", ": Error: ", "undefined reference",
      ": cannot find ", "multiple definition", "Segmentation fault"};
  if (line.starts_with(' ') || line.starts_with('[')) return false;  // Quoted source, or a command that ninja echoes.
  return std::ranges::any_of(kMarks, [&](std::string_view mark) { return line.find(mark) != std::string_view::npos; });
}

}  // namespace

std::vector<std::string> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, at);
    words.emplace_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return words;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = text.find(from); !from.empty() && at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::optional<std::string> take_option(const std::vector<std::string>& words, std::size_t& at,
                                       std::initializer_list<std::string_view> names) {
  const std::string& word = words[at];
  for (const std::string_view name : names) {
    if (word == name && at + 1 < words.size()) return words[++at];
    if (word.starts_with(name) && word[name.size()] == '=') return word.substr(name.size() + 1);
  }
  return std::nullopt;
}

std::string first_error(std::string_view output) {
  const std::vector<std::string> lines = split_words(output, "\r\n");
  if (lines.empty()) return "the compiler failed and printed nothing";
  const auto found = std::ranges::find_if(lines, reports_error);
  const std::string& line = found == lines.end() ? lines.back() : *found;
  const std::size_t refusal = line.find(ptx::kCannotLower);
  return line.substr(refusal == std::string::npos ? 0 : refusal, kLongestError);
}

}  // namespace fp4check
