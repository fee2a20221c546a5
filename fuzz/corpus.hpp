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

  // Returns where it, or its twin, now is.
  std::filesystem::path take(const StoredFinding& finding) const;

 private:
  std::filesystem::path folder_;
};

// `wanted`, or a name like it that no file has.
[[nodiscard]] std::filesystem::path unused_path(const std::filesystem::path& wanted);

// The same, but an earlier saved case may be replaced.
[[nodiscard]] std::filesystem::path place_for_case(const std::filesystem::path& wanted);

// Keeps a second hunt from writing over this one's files. It ends with the process, however that ends.
class CorpusLock {
 public:
  CorpusLock(const Corpus& corpus, const std::string& name);

 private:
  std::optional<Descriptor> file_;
};

}  // namespace fp4check::fuzz
