#include "cli/hunt_files.hpp"

#include <fmt/core.h>

#include "base/content_hash.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/preflight.hpp"
#include "reports/merge/saved_accounts.hpp"

namespace fp4check::cli {
namespace {

bool is_report_on(const std::filesystem::path& path, const std::string& kernel) {
  const reports::Report report = reports::read_report(path);
  const std::string name = reports::lasting_name(kernel);
  if (!report.hunt) return !report.kernels.empty() && reports::can_mean(report.kernels.front().name, name);
  return report.hunt->kernel == printable(name) ||
         reports::is_same_kernel({report.hunt->kernel, report.hunt->kernel_in_tree, path}, kernel);
}

// The name of the hunt's last run in this corpus, or else one that no other kernel has.
std::string hunt_name(const fuzz::Corpus& corpus, const std::string& kernel, const fuzz::Shard& shard) {
  const std::string start = file_stem(kernel) + "-";
  const std::string end = fmt::format("{}of{}", shard.index, shard.count);
  for (const std::filesystem::path& report : corpus.report_files()) {
    std::string name = report.stem();
    if (name.starts_with(start) && name.ends_with("-" + end) && is_report_on(report, kernel)) return name;
  }
  if (!contains(corpus.report_files(), corpus.report_path(start + end))) return start + end;

  return fmt::format("{}{:.8}-{}", start, content_hash({reports::lasting_name(kernel)}), end);
}

}  // namespace

HuntFiles::HuntFiles(const FuzzOptions& options) : options_(options), kernel_(options.kernels.front()) {
  if (!options.corpus) return;
  require_writable(*options.corpus, "--corpus", true);
  corpus_.emplace(*options.corpus);
  name_ = hunt_name(*corpus_, kernel_, options.shard);
  lock_.emplace(corpus_->lock(name_));
  stored_ = corpus_->findings();
  for (std::int64_t job = 0; job < options.jobs; ++job)
    earlier_inputs_.push_back(corpus_->inputs_for(job_name(job), file_stem(kernel_) + "-"));
}

std::string HuntFiles::job_name(std::size_t job) const { return fmt::format("{}-job{}", name_, job); }

std::filesystem::path HuntFiles::case_folder() const {
  return corpus_ ? corpus_->findings_folder() : std::filesystem::path(options_.out_dir);
}

void HuntFiles::choose_replays(Examination& examination) { replays_ = runnable_findings(stored_, examination); }

void HuntFiles::equip(std::size_t job, fuzz::HuntOptions& hunt) {
  if (!corpus_) return;
  hunt.earlier = std::move(earlier_inputs_[job]);
  hunt.keep = [path = corpus_->inputs_path(job_name(job))](const fuzz::InputFile& file) {
    write_file_atomically(path, to_text(file));
  };
  if (job > 0) return;
  for (const fuzz::StoredFinding* finding : replays_) hunt.saved.push_back(finding->saved.calls);
}

reports::SavedFinding HuntFiles::save(const Finding& finding, std::optional<std::size_t> replayed,
                                      const Examination& examination) const {
  if (replayed) {
    const std::string path = replays_[*replayed]->path;
    return {path, command_to_replay(path, kernel_, options_)};
  }
  return save_finding(case_folder(), corpus_ ? fuzz::EarlierCase::kKept : fuzz::EarlierCase::kReplaced, finding,
                      examination, options_);
}

// The fingerprints of the cases that this hunt has saved, and of the kernel's earlier ones that it has replayed. That
// another kernel or device passes a case says nothing about the fault.
std::set<std::string> HuntFiles::cases_judged(const Examination& examination) const {
  std::set<std::string> cases;
  const auto add = [&cases](const std::filesystem::path& path) {
    if (std::error_code removed; std::filesystem::exists(path, removed)) cases.insert(reports::case_fingerprint(path));
  };
  for (const reports::SavedFinding& saved : examination.saved) {
    if (std::ranges::count(stored_, std::filesystem::path(saved.path), &fuzz::StoredFinding::path) == 0)
      add(saved.path);
  }
  const std::size_t replayed = std::min<std::size_t>(examination.result.replayed, replays_.size());
  for (const fuzz::StoredFinding* finding : std::span(replays_).first(replayed)) {
    if (finding->saved.emulated.has_value() == examination.emulation.has_value() &&
        is_same_kernel(reports::location_of(finding->saved, finding->path), kernel_))
      add(finding->path);
  }
  return cases;
}

void HuntFiles::save_report(const Examination& examination) const {
  if (!corpus_) return;
  const reports::HuntRecord record{printable(reports::lasting_name(kernel_)), reports::path_in_tree(kernel_),
                                   cases_judged(examination)};
  write_file_atomically(corpus_->report_path(name_), reports::to_json({{examination.report()}, options_.seed, record}));
}

}  // namespace fp4check::cli
