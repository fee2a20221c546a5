#include "reports/dispatch_report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "reports/report.hpp"

namespace fp4check::cli {
namespace {

using fuzz::Side;
using fuzz::SizeRange;

Json range_json(const SizeRange& range) {
  return {{"least", range.least}, {"most", range.most}, {"multiple_of", range.multiple}};
}

SizeRange read_range(const Json& json) {
  const auto size = [&json](const char* key) { return json.at(key).get<std::uint32_t>(); };
  return {size("least"), size("most"), size("multiple_of")};
}

Json side_json(const Side& side) { return {{"shape", shape_json(side.shape)}, {"kernels", side.kernels}}; }
Side read_side(const Json& json) {
  return {read_shape(json.at("shape")), json.at("kernels").get<std::vector<std::string>>()};
}

std::string range_text(char name, const SizeRange& range) {
  if (range.least == range.most) return fmt::format("{} = {}", name, range.least);
  return fmt::format("{} from {} to {}{}", name, range.least, range.most,
                     range.multiple > 1 ? fmt::format(" in multiples of {}", range.multiple) : "");
}

}  // namespace

void write_dispatch(const fuzz::Dispatch& dispatch, Json& json) {
  json["launched"] = json["edges"] = Json::array();
  for (const auto& [name, reach] : dispatch.kernels) {
    Json shapes = Json::array();
    for (const Shape& shape : reach.shapes) shapes.push_back(shape_json(shape));
    json["launched"].push_back({{"name", name},
                                {"calls", reach.calls},
                                {"m", range_json(reach.m)},
                                {"k", range_json(reach.k)},
                                {"l", range_json(reach.l)},
                                {"shapes", shapes}});
  }
  for (const fuzz::Edge& edge : dispatch.edges)
    json["edges"].push_back({{"below", side_json(edge.below)}, {"above", side_json(edge.above)}});
}

fuzz::Dispatch read_dispatch(const Json& json) {
  fuzz::Dispatch dispatch;
  for (const Json& kernel : json.at("launched")) {
    fuzz::Reach reach{kernel.at("calls").get<std::int64_t>(), read_range(kernel.at("m")), read_range(kernel.at("k")),
                      read_range(kernel.at("l"))};
    for (const Json& shape : kernel.at("shapes")) reach.shapes.push_back(read_shape(shape));
    dispatch.kernels[kernel.at("name").get<std::string>()] = std::move(reach);
  }
  for (const Json& edge : json.at("edges")) dispatch.add({read_side(edge.at("below")), read_side(edge.at("above"))});
  return dispatch;
}

std::string dispatch_text(const fuzz::Dispatch& dispatch) {
  constexpr std::size_t kMostLines = 16;
  constexpr std::size_t kLongestName = 110;
  if (dispatch.kernels.empty()) return "";
  std::string text = fmt::format("\n  it launched {} kernel{}, seen at these sizes:\n", dispatch.kernels.size(),
                                 dispatch.kernels.size() == 1 ? "" : "s");
  std::map<std::string, std::size_t> numbers;
  for (const auto& [name, reach] : dispatch.kernels) {
    const std::size_t number = numbers.size() + 1;
    numbers[name] = number;
    if (number > kMostLines) continue;
    text += fmt::format("    #{} {}{}\n       {} calls: {}, {}, {}\n", number, printable(name.substr(0, kLongestName)),
                        name.size() > kLongestName ? "..." : "", with_commas(reach.calls), range_text('M', reach.m),
                        range_text('K', reach.k), range_text('L', reach.l));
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

}  // namespace fp4check::cli
