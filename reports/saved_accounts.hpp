// Tells which saved cases the merged reports speak for, so that `merge` can report the others itself.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fuzz/corpus.hpp"
#include "reports/json.hpp"

namespace fp4check::cli {

class SavedAccounts {
 public:
  void add_corpus(const std::vector<fuzz::StoredFinding>& findings);

  // After the corpora. `fingerprints` are those of the report's hunt record, if it has one.
  void add_report(const Json& report, const std::optional<std::set<std::string>>& fingerprints);

  // For each case that no report on its kernel lists or has replayed: an entry of a report's `kernels`, made from what
  // the case says of itself.
  [[nodiscard]] std::vector<Json> unreported() const;

 private:
  struct Account {
    fuzz::StoredFinding finding;
    std::string fingerprint;
    std::int64_t corpus_size = 0;
    bool is_reported = false;

    bool is_covered_by(const Json& kernel) const;
  };

  std::vector<Account> accounts_;
};

}  // namespace fp4check::cli
