// What a hunt adds to the report in its corpus: whose report it is, and which saved cases its verdict speaks for.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "cli/options.hpp"
#include "reports/json.hpp"

namespace fp4check::cli {

// It stays the same when a case is renamed, or copied to another corpus.
[[nodiscard]] std::string case_fingerprint(const std::filesystem::path& path);

[[nodiscard]] std::string with_hunt_record(std::string_view report, const std::string& kernel,
                                           const std::set<std::string>& fingerprints);

// Takes the record out of the report, and returns its fingerprints. Other reports have no record.
[[nodiscard]] std::optional<std::set<std::string>> take_hunt_record(Json& report);

// The name of this hunt's files in its corpus: that of its last run, or else one that no other kernel has.
[[nodiscard]] std::string hunt_name(const Options& options);

}  // namespace fp4check::cli
