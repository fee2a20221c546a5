#include "reports/report_forms.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/json_text.hpp"
#include "base/text.hpp"
#include "reports/json.hpp"
#include "reports/report.hpp"

namespace fp4check::reports {
namespace {

bool is_json_report(const std::filesystem::path& path, std::string_view text, ReportSubject subject) {
  const Json json = parse_json<Json>(text, "the report");
  if (!json.at("format").is_number_integer() || !json.at("version").is_string() || !json.contains("seed") ||
      !json.contains("kernels"))
    return false;
  if (json.contains("conclusion")) return subject == ReportSubject::kAccuracy;
  if (json.contains("runs")) return subject == ReportSubject::kSpeed;
  const std::vector<KernelReport> kernels = read_report(path).kernels;
  // A run's own report, which alone lists what is mended, was meant as a source in `merge --json a.json b.json`.
  const bool is_of_a_run = std::ranges::any_of(kernels, [](const KernelReport& one) { return one.mended.has_value(); });
  return subject == ReportSubject::kVerdicts || (subject == ReportSubject::kMergedVerdicts && !is_of_a_run);
}

// People paste a summary into their own pages, so it has to be all that the file holds.
bool is_markdown_report(std::string_view text) {
  const std::string_view last_line = text.substr(text.rfind('\n') + 1);
  return text.starts_with("## fp4check: ") && last_line.starts_with("fp4check ") &&
         last_line.find(", seed ") != std::string_view::npos;
}

bool is_report(const std::filesystem::path& path, std::string_view text, ReportForm form, ReportSubject subject) {
  const auto opens = [text](std::string_view start, std::string_view mark) {
    return text.starts_with(start) && text.substr(0, 1024).find(mark) != std::string_view::npos;
  };
  switch (form) {
    case ReportForm::kJson: return is_json_report(path, text, subject);
    case ReportForm::kJunit: return opens("<?xml ", "?>\n<testsuites name=\"fp4check\"");
    case ReportForm::kMarkdown: return is_markdown_report(text);
    case ReportForm::kHtml:
      return opens("<!DOCTYPE html>",
                   subject == ReportSubject::kAccuracy ? "<title>fp4check accuracy study<" : "<title>fp4check: ");
    case ReportForm::kCsv: return text.starts_with("kernel,sweep,setting,m,k,l,");
  }
  return false;
}

}  // namespace

bool is_blank_or_report(const std::filesystem::path& path, ReportForm form, ReportSubject subject) {
  if (!std::filesystem::is_regular_file(path) || std::filesystem::file_size(path) > kLargestReport) return false;
  const std::string bytes = read_file(path, kLargestReport);
  try {
    const std::string text = normalise_text(bytes, path.string());
    return trim(text).empty() || is_report(path, trim(text), form, subject);
  } catch (const Json::exception&) {
    return false;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace fp4check::reports
