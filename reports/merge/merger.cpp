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

void keep_first(std::string& own, const std::string& other) {
  if (own.empty()) own = other;
}

// Two findings with the same property and diagnosis are one, so that text is added as a cause.
Causes causes_and_words(const FindingReport& finding) {
  Words tokens = finding.causes;
  tokens.push_back(finding.property + finding.diagnosis);
  return from_tokens(tokens);
}

// A note, or a finding that a baseline knows, must not stand in for one that fails the run.
void add_finding(std::vector<FindingReport>& findings, const FindingReport& finding) {
  const auto is_same = [&finding](const FindingReport& listed) {
    return listed.in_contract == finding.in_contract && listed.saved.is_known == finding.saved.is_known &&
           share_a_cause(causes_and_words(listed), causes_and_words(finding));
  };
  if (std::ranges::none_of(findings, is_same)) findings.push_back(finding);
}

void add_omission(std::vector<OmissionReport>& omissions, const OmissionReport& omission) {
  for (OmissionReport& listed : omissions) {
    if (listed.kind != omission.kind || listed.name != omission.name || listed.reason != omission.reason) continue;
    listed.is_required |= omission.is_required;
    return;
  }
  omissions.push_back(omission);
}

void add_hunt(HuntReport& own, const HuntReport& hunt) {
  own.shards.insert(hunt.shards.begin(), hunt.shards.end());
  own.shard_count = std::max(own.shard_count, hunt.shard_count);
  own.coverage = std::max(own.coverage, hunt.coverage);
  own.dispatch.merge(hunt.dispatch);
}

}  // namespace

// A run that did not get as far as a contract belongs with the others of its name.
bool MergedKernel::takes(const KernelReport& kernel) const {
  return joined.name == kernel.name &&
         (joined.contract.empty() || kernel.contract.empty() ||
          (joined.device.kind == kernel.device.kind && joined.contract == kernel.contract));
}

void MergedKernel::add(const KernelReport& kernel) {
  if (reports + unreported == 0) joined = {.name = kernel.name, .lowered = kernel.lowered};
  keep_first(joined.device.kind, kernel.device.kind);
  keep_first(joined.device.name, kernel.device.name);
  keep_first(joined.device.driver, kernel.device.driver);
  keep_first(joined.contract, kernel.contract);
  keep_first(joined.sanitizer, kernel.sanitizer);

  if (kernel.verdict > joined.verdict && !kernel.reason.empty()) joined.reason = kernel.reason;
  keep_first(joined.reason, kernel.reason);
  joined.verdict = std::max(joined.verdict, kernel.verdict);

  joined.seconds += kernel.seconds;
  joined.counts.cases += kernel.counts.cases;
  joined.counts.skipped += kernel.counts.skipped;
  for (const Shape& shape : kernel.counts.shapes_left_out) {
    if (!contains(joined.counts.shapes_left_out, shape)) joined.counts.shapes_left_out.push_back(shape);
  }
  for (const FindingReport& finding : kernel.findings) add_finding(joined.findings, finding);
  for (const OmissionReport& omission : kernel.not_tried) add_omission(joined.not_tried, omission);
  if (kernel.hunt) add_hunt(joined.hunt ? *joined.hunt : joined.hunt.emplace(), *kernel.hunt);
}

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
