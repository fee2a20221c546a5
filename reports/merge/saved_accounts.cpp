#include "reports/merge/saved_accounts.hpp"

#include <algorithm>

#include "base/content_hash.hpp"
#include "base/files.hpp"
#include "base/refusals.hpp"
#include "harness/contract/breaches.hpp"
#include "reports/kernel_location.hpp"

namespace fp4check::reports {
namespace {

KernelReport report_on_case(const fuzz::StoredFinding& stored) {
  const SavedCase& saved = stored.saved;
  std::set<std::string> outside;
  for (const Call& call : saved.calls.calls) {
    for (const auto& key : breaches(call, saved.contract)) outside.emplace(key);
  }
  const FindingReport finding{.property = saved.property,
                              .diagnosis = saved.diagnosis,
                              .shape = saved.calls.calls.back().problem.shape,
                              .in_contract = outside.empty(),
                              .outside = {outside.begin(), outside.end()},
                              .causes = saved.causes,
                              .saved = {stored.path}};
  const std::vector<std::string> here = kernels_at(location_of(saved, stored.path));
  const bool is_here = here.size() == 1 && is_same_kernel(location_of(saved, stored.path), here.front());
  return {.name = is_here ? here.front() : saved.kernel,
          .device = {std::string(saved.emulated ? DeviceReport::kEmulated : name_of(saved.contract.device))},
          .contract = to_toml(saved.contract),
          .verdict = outside.empty() ? Verdict::kFail : Verdict::kPass,
          .findings = {finding}};
}

}  // namespace

std::string case_fingerprint(const std::filesystem::path& path) { return file_hash(path); }

// Without a hunt record, a report tells only its kernel's name, its findings' files, and how many cases it replayed.
bool SavedAccounts::Account::is_covered_by(const KernelReport& kernel) const {
  const SavedCase& saved = finding.saved;
  if (!can_mean(kernel.name, saved.kernel)) return false;
  const auto is_this = [this](const FindingReport& listed) {
    return std::filesystem::path(listed.saved.path).filename() == finding.path.filename();
  };
  if (std::ranges::any_of(kernel.findings, is_this)) return true;
  const CorpusReport& corpus = kernel.corpus;
  if (corpus == CorpusReport() || kernel.device.is_emulated() != saved.emulated.has_value()) return false;
  const bool could_run = corpus.left_out == 0 || (!saved.sanitizer && kernel.contract == to_toml(saved.contract));
  return could_run && corpus.replayed + corpus.left_out + std::ssize(kernel.findings) >= corpus_size;
}

void SavedAccounts::add_corpus(const std::vector<fuzz::StoredFinding>& findings) {
  for (const fuzz::StoredFinding& finding : findings)
    accounts_.push_back({finding, case_fingerprint(finding.path), std::ssize(findings)});
}

void SavedAccounts::add_report(const Report& report) {
  for (Account& account : accounts_) {
    const auto covers = [&account](const KernelReport& kernel) { return account.is_covered_by(kernel); };
    account.is_reported |= report.hunt ? report.hunt->fingerprints.contains(account.fingerprint)
                                       : std::ranges::any_of(report.kernels, covers);
  }
}

std::vector<KernelReport> SavedAccounts::unreported() const {
  std::vector<KernelReport> kernels;
  for (const Account& account : accounts_) {
    if (!account.is_reported) kernels.push_back(report_on_case(account.finding));
  }
  return kernels;
}

}  // namespace fp4check::reports
