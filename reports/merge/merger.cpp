#include "reports/merge/merger.hpp"

#include "base/refusals.hpp"

namespace fp4check::reports {
namespace {

namespace fs = std::filesystem;

// The corpus may have moved since, or kept another case of the same diagnosis in that file's place.
void point_at_case(FindingReport& finding, const std::vector<fuzz::StoredFinding>& beside) {
  if (finding.saved.path.empty()) return;
  const fs::path name = fs::path(finding.saved.path).filename();
  auto stored = std::ranges::find(beside, name, [](const fuzz::StoredFinding& one) { return one.path.filename(); });
  if (stored == beside.end())
    stored = std::ranges::find(beside, finding.diagnosis,
                               [](const fuzz::StoredFinding& one) { return one.saved.diagnosis; });
  if (stored != beside.end()) finding.saved.path = stored->path;
}

}  // namespace

// Corpora come first, since their reports find their cases wherever the folder now is.
Merger::Merger(const Words& sources) {
  for (const std::string& source : sources) {
    if (fs::is_directory(source)) add_corpus(source);
  }
  for (const auto& [corpus, findings] : corpora_) {
    for (const fs::path& report : corpus.report_files()) add_report(report, findings);
  }
  for (const std::string& source : sources) {
    if (!fs::is_directory(source)) add_report(source, {});
  }
  for (const KernelReport& kernel : accounts_.unreported()) ++join(kernel).unreported;
}

void Merger::add_corpus(const fs::path& folder) {
  const fuzz::Corpus corpus(folder);
  std::vector<fuzz::StoredFinding> findings = corpus.findings();
  if (findings.empty() && corpus.input_files().empty() && corpus.report_files().empty())
    fail("{} is no corpus: it holds no findings, inputs or reports", folder.string());
  accounts_.add_corpus(findings);
  corpora_.push_back({corpus, std::move(findings)});
}

void Merger::add_report(const fs::path& path, const std::vector<fuzz::StoredFinding>& beside) {
  Report report = read_report(path);
  // A shard's --json is also in its corpus, there with a hunt record.
  const bool is_new = reports_seen_.insert(to_json({report.kernels, report.seed, {}, report.version})).second;
  if (is_new || report.hunt) accounts_.add_report(report);
  if (!is_new) return;
  seeds_.insert(report.seed);
  for (KernelReport& kernel : report.kernels) {
    for (FindingReport& finding : kernel.findings) point_at_case(finding, beside);
    ++join(kernel).reports;
  }
}

MergedKernel& Merger::join(const KernelReport& kernel) {
  const auto found = std::ranges::find_if(kernels_, [&kernel](const MergedKernel& one) { return one.takes(kernel); });
  MergedKernel& merged = found == kernels_.end() ? kernels_.emplace_back() : *found;
  merged.add(kernel);
  return merged;
}

void Merger::copy_into(const fuzz::Corpus& target) {
  for (const Source& source : corpora_) target.take_from(source.corpus);
  for (MergedKernel& merged : kernels_) {
    for (FindingReport& finding : merged.joined.findings) {
      std::string& path = finding.saved.path;
      if (fs::exists(path)) path = target.take({path, load_case(path)});
    }
  }
}

Report Merger::report() const {
  Report report{.seed = seeds_.size() == 1 ? *seeds_.begin() : std::nullopt};
  for (const MergedKernel& merged : kernels_) report.kernels.push_back(merged.joined);
  return report;
}

}  // namespace fp4check::reports
