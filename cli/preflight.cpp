#include "cli/preflight.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "weights/model_files.hpp"

namespace fp4check::cli {
namespace {

namespace fs = std::filesystem;

using reports::ReportForm;
using reports::ReportSubject;

struct ReportPath : NamedPath {
  ReportForm form;
};

std::vector<ReportPath> report_paths(const ReportPaths& paths) {
  std::vector<ReportPath> reports;
  const auto add = [&reports](const std::optional<std::string>& path, const char* flag, ReportForm form) {
    if (path) reports.push_back({{*path, flag}, form});
  };
  if (paths.json != "-") add(paths.json, "--json", ReportForm::kJson);
  add(paths.junit, "--junit", ReportForm::kJunit);
  add(paths.csv, "--csv", ReportForm::kCsv);
  add(paths.markdown, "--markdown", ReportForm::kMarkdown);
  add(paths.html, "--html", ReportForm::kHtml);
  return reports;
}

// It keeps nothing that a write could replace, so any number of outputs may go there.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  return fs::is_fifo(status) || fs::is_character_file(status) || fs::is_socket(status);
}

// Neither need exist yet.
bool is_or_lies_in(const fs::path& path, const fs::path& other) {
  return is_same_file(path, other) || path_within(path, other).has_value();
}

void require_replaceable(const ReportPath& report, ReportSubject subject) {
  std::error_code ignored;
  const fs::path file = resolved_path(report.path);
  if (!fs::exists(file, ignored)) return;
  if (report.form == ReportForm::kMarkdown && is_job_summary(report.path)) return;
  if (!is_blank_or_report(file, report.form, subject)) {
    fail(
        "{} {}: this file exists, and is not a report of the kind that would replace it; give another path, or "
        "remove the file",
        report.role, report.path);
  }
  // The new file is written beside the old one, and then takes its name.
  require_writable(file.parent_path(), report.role, true);
}

}  // namespace

void require_writable(const std::string& path, std::string_view flag, bool is_folder) {
  std::error_code ignored;
  if (path.empty()) fail("{} is empty; give a path", flag);
  const fs::path wanted = resolved_path(path);
  const bool names_folder = fs::is_directory(wanted, ignored) || !fs::path(path).has_filename();
  if (is_folder ? fs::exists(wanted, ignored) && !fs::is_directory(wanted, ignored) : names_folder)
    fail("{} {}: this is {}", flag, path, is_folder ? "a file; give a folder" : "a folder; give a file");
  fs::path existing = wanted;
  while (!fs::exists(existing, ignored)) existing = existing.parent_path();
  const bool blocked = existing != wanted && !fs::is_directory(existing, ignored);
  if (blocked || access(existing.c_str(), W_OK) != 0)
    fail("{} {}: cannot write in {}; choose another place", flag, path, existing.string());
}

Preflight& Preflight::reads(const std::string& path, const std::string& role) {
  inputs_.push_back({path, role});
  return *this;
}

Preflight& Preflight::reads(const KernelOptions& options) {
  for (const std::string& kernel : options.kernels) {
    require_kernel_exists(kernel);
    if (!reports::find_built_in(kernel)) reads(kernel, "the kernel");
  }
  if (options.contract && !is_built_in_contract(*options.contract)) {
    // A pipe can be read only once.
    if (std::error_code ignored; !fs::is_fifo(*options.contract, ignored)) (void)load_contract(*options.contract);
    reads(*options.contract, "the contract");
  }
  for (const std::string& list : options.shape_lists) reads(list, "the list of shapes");
  return *this;
}

Preflight& Preflight::reads(const RealDataOptions& options) {
  weights_ = options.weights;
  if (!weights_) return *this;
  if (options.vector_path) reads(*options.vector_path, "the vector");
  reads(*weights_, "the weights");
  std::error_code not_a_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator(*weights_, not_a_folder)) {
    if (is_part_of_model(entry.path())) reads(entry.path(), "the weights");
  }
  return *this;
}

Preflight& Preflight::reads_source(const std::string& source) {
  if (std::error_code ignored; fs::is_directory(source, ignored)) add_corpus(source);
  return reads(source, "the source");
}

Preflight& Preflight::uses_corpus(const std::optional<std::string>& folder) {
  if (!folder) return *this;
  output_folders_.push_back({*folder, "--corpus"});
  if (std::error_code ignored; !fs::is_regular_file(*folder, ignored)) add_corpus(*folder);
  return *this;
}

void Preflight::add_corpus(const std::string& folder) {
  for (const fs::path& report : corpora_.emplace_back(folder).report_files()) reads(report, "the corpus's report");
}

void Preflight::require_no_input(const NamedPath& output) const {
  for (const NamedPath& input : inputs_) {
    if (is_same_file(output.path, input.path))
      fail("{} {}: this run reads that file, as {} {}; give another path", output.role, output.path, input.role,
           input.path);
  }
}

void Preflight::require_own_places() const {
  for (const NamedPath& file : output_files_) {
    for (const std::vector<NamedPath>* outputs : {&output_files_, &output_folders_}) {
      for (const NamedPath& other : *outputs) {
        if (&other != &file && is_or_lies_in(other.path, file.path))
          fail("{} {} and {} {} need the same path; give each its own", file.role, file.path, other.role, other.path);
      }
    }
    for (const fuzz::Corpus& corpus : corpora_) {
      if (corpus.keeps(file.path))
        fail("{} {}: a corpus keeps its own files there; give another path", file.role, file.path);
    }
  }
}

void Preflight::require_safe(const ReportPaths& paths, ReportSubject subject) {
  for (const ReportPath& report : report_paths(paths)) {
    if (is_stream(report.path)) continue;
    require_no_input(report);
    if (is_standard_stream(report.path)) continue;
    require_writable(report.path, report.role, false);
    require_replaceable(report, subject);
    output_files_.push_back({report.path, report.role});
  }
  require_own_places();
}

void Preflight::require_safe(const VerdictOptions& options) {
  const auto& [baseline, updates_baseline] = options.baseline;
  if (updates_baseline && !is_stream(*baseline)) {
    output_files_.push_back({*baseline, "--baseline"});
    require_no_input(output_files_.back());
  }
  if (baseline) reads(*baseline, "the baseline");
  output_folders_.insert(output_folders_.begin(), {options.out_dir, "--out"});
  require_safe(options.paths, ReportSubject::kVerdicts);
  if (options.out_dir != reports::kDefaultCaseFolder) require_writable(options.out_dir, "--out", true);
  if (weights_ && is_same_file(options.out_dir, *weights_))
    fail("--out {}: cases saved there would be read as part of the weights; give another folder", options.out_dir);
  if (updates_baseline) require_writable(*baseline, "--baseline", false);
}

}  // namespace fp4check::cli
