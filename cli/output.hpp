// Where a command's text and reports go.
#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>

namespace fp4check::cli {

enum class ExitStatus : std::uint8_t { kPassed, kFinding, kBadInput, kCouldNotCheck };

struct ReportPaths {
  std::optional<std::string> json, junit, csv, markdown, html;
};

// Standard output, unless the JSON goes there.
[[nodiscard]] std::FILE* text_stream(const ReportPaths& paths);

// A blank line parts it from the section before. A failure is kept for require_all_printed(), so that the run still
// saves its cases and writes its reports.
void print_section(std::string_view text, const ReportPaths& paths);

// Throws an InputError if anything that was printed, by any means, did not arrive.
void require_all_printed();

// Each does nothing without its flag.
void write_json(std::string_view text, const ReportPaths& paths);
void write_markdown(std::string_view text, const ReportPaths& paths);

// The page of a CI job, which all its steps add to.
[[nodiscard]] bool is_job_summary(const std::filesystem::path& path);

}  // namespace fp4check::cli
