// A folder that hunts keep their work in. Many may share one. Every file is written whole or not at all.
//
//   findings/*.safetensors   saved cases, never changed or removed
//   inputs/*.json            what one job of one shard has kept
//   reports/*.json           the last report of each shard
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "fuzz/input_file.hpp"
#include "harness/case_file.hpp"

namespace fp4check::fuzz {

struct StoredFinding {
  std::filesystem::path path;
  SavedCase saved;
};

// Members throw an InputError that names the file and the cause.
class Corpus {
 public:
  explicit Corpus(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path findings_folder() const { return folder_ / "findings"; }
  std::filesystem::path inputs_path(const std::string& name) const { return folder_ / "inputs" / (name + ".json"); }
  std::filesystem::path report_path(const std::string& name) const { return folder_ / "reports" / (name + ".json"); }

  // Whether a report written there would replace one of its files, or be read as one.
  [[nodiscard]] bool keeps(const std::filesystem::path& path) const;

  // Also those at the top, so that a folder that `check` saved cases in is a corpus.
  [[nodiscard]] std::vector<StoredFinding> findings() const;
  [[nodiscard]] std::vector<std::filesystem::path> input_files() const;
  [[nodiscard]] std::vector<std::filesystem::path> report_files() const;

  // What the job `name` kept. One that has not run here yet starts from what others with its `prefix` have kept.
  [[nodiscard]] InputFile inputs_for(const std::string& name, const std::string& prefix) const;

  // Copies what this one lacks, and leaves `source` as it is. Of a kernel's findings with one diagnosis, one is enough.
  void take_from(const Corpus& source) const;

  // Copies one finding, unless one with the same calls or diagnosis is here. Returns where that now is.
  std::filesystem::path take(const StoredFinding& finding) const;

  // Keeps a second hunt of this name from writing over its files. The lock ends with the process, however that ends.
  [[nodiscard]] Descriptor lock(const std::string& name) const;

 private:
  std::filesystem::path folder_;
};

enum class EarlierCase : bool { kKept, kReplaced };

// `wanted`, or a name like it, where no file is lost. With kReplaced, a saved case there does not count.
[[nodiscard]] std::filesystem::path free_path(const std::filesystem::path& wanted,
                                              EarlierCase earlier = EarlierCase::kKept);

}  // namespace fp4check::fuzz
