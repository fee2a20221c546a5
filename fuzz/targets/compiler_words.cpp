// nvcc's flags, one a line; the same text as a compiler's output.
#include <algorithm>

#include "base/errors.hpp"
#include "base/words.hpp"
#include "fuzz/targets/support.hpp"
#include "harness/build/architecture_flags.hpp"
#include "harness/build/compiler_errors.hpp"
#include "ptx/lowering/lowering.hpp"

namespace fp4check {
namespace {

using Words = std::vector<std::string>;

void check_splitting(std::string_view input, const Words& lines) {
  std::string joined;
  for (const std::string& line : lines) {
    require(!line.empty(), "no word is empty");
    joined += line;
  }
  require(joined == replace_all(input, "\n", ""), "splitting loses the separators and nothing else");
  if (!lines.empty()) require(replace_all(input, lines[0], lines[0]) == input, "a word can replace itself");
}

void check_choice(std::vector<CodeRequest> requests, int device) {
  const std::string chosen = choose_front_end(requests, device).name();
  const auto is_chosen = [&](const CodeRequest& request) { return request.front_end.name() == chosen; };
  require(chosen == ptx::full_target(device) || std::ranges::any_of(requests, is_chosen),
          "the front end is one that was asked for, or the device's");
  std::ranges::reverse(requests);
  require(choose_front_end(requests, device).name() == chosen, "the order of requests does not matter");
}

void check_flags(const Words& words) {
  const auto read = [](const Words& line) {
    return unless_refused<CannotCheck>("", [&] { return parse_architecture_flags(line); });
  };
  const std::optional<ArchitectureFlags> flags = read(words);
  if (!flags) return;
  for (const int device : {80, 90, 103}) check_choice(flags->requests, device);
  const std::optional<ArchitectureFlags> again = read(flags->other_words);
  require(again && again->requests.empty(), "the other words name no architecture");
  require(again->other_words == flags->other_words, "the other words pass through unchanged");
}

void check_first_error(std::string_view output) {
  const std::string error = first_error(output);
  require(!error.empty() && error.find_first_of("\r\n") == std::string::npos, "an error is one line");
  const bool silent = output.find_first_not_of("\r\n") == std::string_view::npos;
  require(silent || output.find(error) != std::string_view::npos, "an error is the compiler's own text");
  require(first_error("k.cu(1): error: first\n" + std::string(output)) == "k.cu(1): error: first", "the first wins");
}

}  // namespace

void fuzz_one(std::string_view input) {
  const Words lines = split_words(input, "\n");
  check_splitting(input, lines);
  check_flags(lines);
  check_first_error(input);
}

}  // namespace fp4check
