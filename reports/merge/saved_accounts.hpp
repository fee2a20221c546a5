// Tells which saved cases the merged reports speak for, so that `merge` can report the others itself.
#pragma once

#include <string>
#include <vector>

#include "fuzz/corpus.hpp"
#include "reports/report.hpp"

namespace fp4check::reports {

// It stays the same when a case is renamed, or copied to another corpus.
[[nodiscard]] std::string case_fingerprint(const std::filesystem::path& path);

class SavedAccounts {
 public:
  void add_corpus(const std::vector<fuzz::StoredFinding>& findings);

  // After all the corpora.
  void add_report(const Report& report);

  // For each case that no report on its kernel lists or has replayed, a report made from what the case says of itself.
  [[nodiscard]] std::vector<KernelReport> unreported() const;

 private:
  struct Account {
    fuzz::StoredFinding finding;
    std::string fingerprint;
    std::int64_t corpus_size = 0;
    bool is_reported = false;

    bool is_covered_by(const KernelReport& kernel) const;
  };

  std::vector<Account> accounts_;
};

}  // namespace fp4check::reports
