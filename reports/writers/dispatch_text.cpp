// The GPU kernels that a hunt saw launched, and the edges between them.
#include <fmt/format.h>

#include "base/text.hpp"
#include "base/wording.hpp"
#include "reports/writers/writers.hpp"

namespace fp4check::reports {
namespace {

using fuzz::Side;
using fuzz::SizeRange;

std::string range_text(char name, const SizeRange& range) {
  if (range.least == range.most) return fmt::format("{} = {}", name, range.least);
  return fmt::format("{} from {} to {}{}", name, range.least, range.most,
                     range.multiple > 1 ? fmt::format(" in multiples of {}", range.multiple) : "");
}

}  // namespace

std::string dispatch_text(const fuzz::Dispatch& dispatch) {
  constexpr std::size_t kMostLines = 16;
  constexpr std::size_t kLongestName = 110;
  if (dispatch.kernels.empty()) return "";
  std::string text =
      fmt::format("\n  it launched {}, seen at these sizes:\n", counted(std::ssize(dispatch.kernels), "kernel"));
  std::map<std::string, std::size_t> numbers;
  for (const auto& [name, reach] : dispatch.kernels) {
    const std::size_t number = numbers.size() + 1;
    numbers[name] = number;
    if (number > kMostLines) continue;
    text += fmt::format("    #{} {}{}\n       {} calls: {}, {}, {}\n", number, printable(name.substr(0, kLongestName)),
                        name.size() > kLongestName ? "..." : "", with_commas(reach.calls), range_text('M', reach.m),
                        range_text('K', reach.k),
                        range_text('L', reach.l) + (reach.n.most > 1 ? ", " + range_text('N', reach.n) : ""));
  }
  const auto side_text = [&numbers](const Side& side) {
    std::string launched;
    for (const std::string& name : side.kernels) launched += fmt::format(" #{}", numbers[name]);
    return fmt::format("{} launches{}", to_string(side.shape), launched.empty() ? " nothing" : launched);
  };
  if (!dispatch.edges.empty()) text += "  edges between them:\n";
  for (const fuzz::Edge& edge : std::span(dispatch.edges).first(std::min(kMostLines, dispatch.edges.size())))
    text += fmt::format("    {}, {}\n", side_text(edge.below), side_text(edge.above));
  if (std::max(dispatch.kernels.size(), dispatch.edges.size()) > kMostLines) text += "  --json has the rest\n";
  return text;
}

}  // namespace fp4check::reports
