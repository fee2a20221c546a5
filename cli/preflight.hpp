// Refuses a run before any work is done, if an input is bad or an output would cost the user a file.
#pragma once

#include <string>
#include <string_view>

#include "cli/options.hpp"
#include "reports/report_forms.hpp"

namespace fp4check::cli {

void require_writable(const std::string& path, std::string_view flag, bool is_folder);

// `subject` is what the command's own reports are about.
void require_sound_options(const Options& options, ReportSubject subject = ReportSubject::kVerdicts);

}  // namespace fp4check::cli
