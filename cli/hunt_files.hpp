// What one hunt reads from its corpus and writes there. Without a corpus, it has only its cases to save.
#pragma once

#include "cli/examine.hpp"
#include "fuzz/hunt.hpp"

namespace fp4check::cli {

struct FuzzOptions : VerdictOptions {
  std::optional<double> seconds;
  std::optional<std::int64_t> most_cases;
  std::optional<std::string> corpus;
  std::int64_t jobs = 1;
  fuzz::Shard shard;
};

class HuntFiles {
 public:
  // Reads the corpus now, so that a damaged one costs no build.
  explicit HuntFiles(const FuzzOptions& options);

  // Chooses the saved findings to replay first.
  void choose_replays(Examination& examination);

  // Hands a job its earlier inputs and the way to keep its new ones. The first job gets the replays too.
  void equip(std::size_t job, fuzz::HuntOptions& hunt);

  // `replayed` is the index of the replay that showed it, whose file is not written again.
  [[nodiscard]] reports::SavedFinding save(const Finding& finding, std::optional<std::size_t> replayed,
                                           const Examination& examination) const;
  void save_report(const Examination& examination) const;
  [[nodiscard]] std::filesystem::path case_folder() const;

 private:
  std::string job_name(std::size_t job) const;
  std::set<std::string> cases_judged(const Examination& examination) const;

  const FuzzOptions& options_;
  std::string kernel_, name_;
  std::optional<fuzz::Corpus> corpus_;
  std::optional<Descriptor> lock_;
  std::vector<fuzz::StoredFinding> stored_;
  std::vector<const fuzz::StoredFinding*> replays_;
  std::vector<fuzz::InputFile> earlier_inputs_;  // For each job.
};

}  // namespace fp4check::cli
