// Where a command's text and reports go.
#pragma once

#include <cstdio>
#include <filesystem>
#include <string_view>

#include "cli/options.hpp"

namespace fp4check::cli {

// Standard output, unless the JSON goes there.
[[nodiscard]] std::FILE* text_stream(const Options& options);

// A failure is kept for require_all_printed(), so that the run still saves its cases and writes its reports.
void print_section(std::string_view text, const Options& options, bool is_first);

// Throws an InputError if anything that was printed, by any means, did not arrive.
void require_all_printed(const Options& options);

// Each does nothing without its flag.
void write_json(std::string_view text, const Options& options);
void write_markdown(std::string_view text, const Options& options);

// The page of a CI job, which all its steps add to.
[[nodiscard]] bool is_job_summary(const std::filesystem::path& path);

}  // namespace fp4check::cli
