#include "harness/build/compiler_errors.hpp"

#include <algorithm>
#include <array>

#include "base/words.hpp"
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

std::string first_error(std::string_view output) {
  const std::vector<std::string> lines = split_words(output, "\r\n");
  if (lines.empty()) return "the compiler failed and printed nothing";
  const auto found = std::ranges::find_if(lines, reports_error);
  const std::string& line = found == lines.end() ? lines.back() : *found;
  const std::size_t refusal = line.find(ptx::kCannotLower);
  return line.substr(refusal == std::string::npos ? 0 : refusal, kLongestError);
}

}  // namespace fp4check
