#include "cli/preflight.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/refusals.hpp"
#include "cli/examine.hpp"
#include "cli/output.hpp"
#include "weights/model_files.hpp"

namespace fp4check::cli {
namespace {

namespace fs = std::filesystem;

struct NamedPath {
  std::string path;
  std::string role;  // "--json", or "the kernel"
};

struct ReportPath : NamedPath {
  ReportForm form;
};

std::vector<ReportPath> report_paths(const Options& options) {
  std::vector<ReportPath> reports;
  const auto add = [&reports](const std::optional<std::string>& path, const char* flag, ReportForm form) {
    if (path) reports.push_back({{*path, flag}, form});
  };
  if (options.json_path != "-") add(options.json_path, "--json", ReportForm::kJson);
  add(options.junit_path, "--junit", ReportForm::kJunit);
  add(options.csv_path, "--csv", ReportForm::kCsv);
  add(options.markdown_path, "--markdown", ReportForm::kMarkdown);
  add(options.html_path, "--html", ReportForm::kHtml);
  return reports;
}

std::vector<fuzz::Corpus> corpora_of(const Options& options) {
  std::vector<fuzz::Corpus> corpora;
  std::error_code ignored;
  if (options.corpus && !fs::is_regular_file(*options.corpus, ignored)) corpora.emplace_back(*options.corpus);
  for (const std::string& source : options.sources) {
    if (fs::is_directory(source, ignored)) corpora.emplace_back(source);
  }
  return corpora;
}

// The baseline is left to the caller, since it may be an output too.
std::vector<NamedPath> input_paths(const Options& options) {
  std::vector<NamedPath> inputs;
  for (const std::string& kernel : options.kernels) {
    if (!find_built_in(kernel)) inputs.push_back({kernel, "the kernel"});
  }
  if (options.contract && options.contract != "full" && options.contract != "contest")
    inputs.push_back({*options.contract, "the contract"});
  for (const std::string& list : options.shape_lists) inputs.push_back({list, "the list of shapes"});
  if (!options.case_path.empty()) inputs.push_back({options.case_path, "the case"});
  if (options.vector_path) inputs.push_back({*options.vector_path, "the vector"});
  if (options.weights) {
    inputs.push_back({*options.weights, "the weights"});
    std::error_code not_a_folder;
    for (const fs::directory_entry& entry : fs::directory_iterator(*options.weights, not_a_folder)) {
      if (is_part_of_model(entry.path())) inputs.push_back({entry.path(), "the weights"});
    }
  }
  for (const std::string& source : options.sources) inputs.push_back({source, "the source"});
  for (const fuzz::Corpus& corpus : corpora_of(options)) {
    for (const fs::path& report : corpus.report_files()) inputs.push_back({report, "the corpus's report"});
  }
  return inputs;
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

void require_no_input(const NamedPath& output, const std::vector<NamedPath>& inputs) {
  for (const NamedPath& input : inputs) {
    if (is_same_file(output.path, input.path))
      fail("{} {}: this run reads that file, as {} {}; give another path", output.role, output.path, input.role,
           input.path);
  }
}

void require_own_places(const std::vector<NamedPath>& files, const Options& options) {
  std::vector<NamedPath> outputs = files;
  outputs.push_back({options.out_dir, "--out"});
  if (options.corpus) outputs.push_back({*options.corpus, "--corpus"});
  for (std::size_t i = 0; i < files.size(); ++i) {
    const NamedPath& file = files[i];
    for (std::size_t j = 0; j < outputs.size(); ++j) {
      if (i != j && is_or_lies_in(outputs[j].path, file.path))
        fail("{} {} and {} {} need the same path; give each its own", file.role, file.path, outputs[j].role,
             outputs[j].path);
    }
    for (const fuzz::Corpus& corpus : corpora_of(options)) {
      if (corpus.keeps(file.path))
        fail("{} {}: a corpus keeps its own files there; give another path", file.role, file.path);
    }
  }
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

void require_safe_outputs(const Options& options, ReportSubject subject) {
  std::vector<NamedPath> inputs = input_paths(options);
  std::vector<NamedPath> files;
  if (options.update_baseline && !is_stream(*options.baseline)) {
    files.push_back({*options.baseline, "--baseline"});
    require_no_input(files.back(), inputs);
  }
  if (options.baseline) inputs.push_back({*options.baseline, "the baseline"});
  for (const ReportPath& report : report_paths(options)) {
    if (is_stream(report.path)) continue;
    require_no_input(report, inputs);
    if (is_standard_stream(report.path)) continue;
    require_writable(report.path, report.role, false);
    require_replaceable(report, subject);
    files.push_back({report.path, report.role});
  }
  require_own_places(files, options);
  if (options.out_dir != Options().out_dir) require_writable(options.out_dir, "--out", true);
  if (options.weights && is_same_file(options.out_dir, *options.weights))
    fail("--out {}: cases saved there would be read as part of the weights; give another folder", options.out_dir);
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

void require_sound_options(const Options& options, ReportSubject subject) {
  for (const std::string& kernel : options.kernels) require_kernel_exists(kernel);
  std::error_code ignored;
  // A pipe can be read only once.
  if (options.contract && !fs::is_fifo(*options.contract, ignored)) (void)load_contract(*options.contract);
  require_safe_outputs(options, subject);
}

}  // namespace fp4check::cli
