// Joins corpora and JSON reports.
#pragma once

#include "reports/merge/saved_accounts.hpp"
#include "reports/report.hpp"

namespace fp4check::reports {

// The reports on one kernel, under one contract and on one kind of device, joined into one.
struct MergedKernel {
  KernelReport joined;
  std::int64_t reports = 0;
  std::int64_t unreported = 0;  // Saved cases that none of the reports speaks for.

  bool takes(const KernelReport& kernel) const;
  void add(const KernelReport& kernel);
};

class Merger {
 public:
  // Reads every source, each a corpus folder or a report. An InputError names the one that is bad.
  explicit Merger(const Words& sources);

  // The findings then name their cases in `target`.
  void copy_into(const fuzz::Corpus& target);

  const std::vector<MergedKernel>& kernels() const { return kernels_; }
  Report report() const;

 private:
  struct Source {
    fuzz::Corpus corpus;
    std::vector<fuzz::StoredFinding> findings;
  };

  void add_corpus(const std::filesystem::path& folder);
  void add_report(const std::filesystem::path& path, const std::vector<fuzz::StoredFinding>& beside);
  MergedKernel& join(const KernelReport& kernel);

  std::vector<Source> corpora_;
  SavedAccounts accounts_;
  std::vector<MergedKernel> kernels_;
  std::set<std::string> reports_seen_;
  std::set<std::optional<std::uint64_t>> seeds_;
};

}  // namespace fp4check::reports
