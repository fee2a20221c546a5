#include "reports/hunt_record.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/refusals.hpp"
#include "base/text.hpp"
#include "cli/examine.hpp"
#include "cli/kernel_location.hpp"

namespace fp4check::cli {
namespace {

constexpr const char* kHuntKey = "hunt";

bool is_report_on(const std::filesystem::path& path, const std::string& kernel) {
  try {
    const Json report = parse_json<Json>(normalise_text(read_file(path, kLargestReport), path.string()),
                                         path.string() + ": the report");
    if (!report.contains(kHuntKey))
      return can_mean(report.at("kernels").at(0).at("name").get<std::string>(), lasting_name(kernel));
    const auto field = [&report](const char* key) { return report.at(kHuntKey).at(key).get<std::string>(); };
    return field("kernel") == printable(lasting_name(kernel)) ||
           is_same_kernel({field("kernel"), field("kernel_in_tree"), path}, kernel);
  } catch (const Json::exception& error) {
    fail("{}: this is not a report of fp4check, or it is damaged: {}", path.string(), printable(error.what()));
  }
}

}  // namespace

std::string case_fingerprint(const std::filesystem::path& path) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(fp4check::text_of(map_file(path).bytes)));
}

std::string with_hunt_record(std::string_view report, const std::string& kernel,
                             const std::set<std::string>& fingerprints) {
  Json json = parse_json<Json>(report, "the report");
  json[kHuntKey] = {
      {"kernel", printable(lasting_name(kernel))}, {"kernel_in_tree", path_in_tree(kernel)}, {"cases", fingerprints}};
  return report_text(json);
}

std::optional<std::set<std::string>> take_hunt_record(Json& report) {
  if (!report.contains(kHuntKey)) return std::nullopt;
  auto fingerprints = report[kHuntKey].at("cases").get<std::set<std::string>>();
  report.erase(kHuntKey);
  return fingerprints;
}

std::string hunt_name(const Options& options) {
  const std::string& kernel = options.kernels.front();
  const std::string start = file_stem(kernel) + "-";
  const std::string end = fmt::format("{}of{}", options.shard.index, options.shard.count);
  if (!options.corpus) return start + end;
  const fuzz::Corpus corpus(*options.corpus);
  for (const std::filesystem::path& report : corpus.report_files()) {
    std::string name = report.stem();
    if (name.starts_with(start) && name.ends_with("-" + end) && is_report_on(report, kernel)) return name;
  }
  if (!contains(corpus.report_files(), corpus.report_path(start + end))) return start + end;
  return fmt::format("{}{:08x}-{}", start, static_cast<std::uint32_t>(std::hash<std::string>()(lasting_name(kernel))),
                     end);
}

}  // namespace fp4check::cli
