// What a command found out about each kernel, as plain data. An empty string stands for a thing that is not there.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fuzz/dispatch.hpp"
#include "properties/check.hpp"

namespace fp4check::reports {

using Words = std::vector<std::string>;

// From best to worst. The verdict of several runs is their worst.
enum class Verdict : std::uint8_t { kPass, kNotRun, kFail };

struct DeviceReport {
  static constexpr const char* kEmulated = "emulated";

  std::string kind;  // "cuda", "cpu" or "emulated"
  std::string name, driver;
  std::string why_emulated;  // If the user did not ask for that.

  bool is_emulated() const { return kind == kEmulated; }
};

struct SavedFinding {
  std::string path;       // Empty if the case could not be saved.
  std::string command;    // How to replay it, or why it was not saved.
  bool is_known = false;  // The baseline has it.
};

struct FindingReport {
  std::string property, diagnosis;
  Shape shape;
  Words operands;  // The formats of a and b, unless both are NVFP4.
  bool in_contract = true;
  Words outside;  // The contract's keys that the case goes beyond.
  Words causes;
  std::string emulated;  // The architecture of the further pass that found it.
  SavedFinding saved;
  std::string details;  // The smallest case and its wrong outputs, as lines for a person.

  bool fails_the_kernel() const { return in_contract && !saved.is_known; }
};

struct OmissionReport {
  std::string kind, name, reason;
  bool is_required = true;
};

// Counts of saved findings. Those left out are outside the contract, or need another sanitizer.
struct CorpusReport {
  std::int64_t replayed = 0, still_failing = 0, left_out = 0;
  friend bool operator==(const CorpusReport&, const CorpusReport&) = default;
};

// Counts of the tensors of --weights.
struct WeightsReport {
  std::int64_t layers = 0, left_out = 0;
  friend bool operator==(const WeightsReport&, const WeightsReport&) = default;
};

// A short run in the emulator, after the check itself.
struct PassReport {
  std::string architecture;
  std::int64_t cases = 0, findings = 0;  // The findings that no earlier run had.
  std::string reason;                    // Why it could not be made, or ended early.

  friend bool operator==(const PassReport&, const PassReport&) = default;
};

struct HuntReport {
  std::set<std::int64_t> shards;
  std::int64_t shard_count = 0;
  std::int64_t jobs = 1;
  std::string launches_unseen;  // Why the dispatch is missing, if it is.
  std::int64_t coverage = 0;
  fuzz::Dispatch dispatch;
};

struct KernelReport {
  std::string name;
  DeviceReport device;
  std::string contract;  // As TOML. Empty if the kernel did not get that far.
  std::string contract_origin;
  std::string sanitizer;
  Words lowered;
  Words stand_ins;  // Library functions that the reference stood in for.

  Verdict verdict = Verdict::kPass;
  std::string reason;  // Why it was not run, or else why it stopped early.
  std::string stopped_because;
  Counts counts;
  double seconds = 0;
  std::vector<FindingReport> findings;
  std::optional<Words> mended;  // The diagnoses in the baseline that are gone. A merged report has no such list.
  std::vector<OmissionReport> not_tried;

  std::optional<PtxCoverage> reach;  // Of an emulated run that found nothing.
  std::vector<PassReport> passes;
  bool leaves_out_large = false;
  CorpusReport corpus;
  WeightsReport weights;
  std::optional<HuntReport> hunt;
};

// What a hunt adds to the report in its corpus: whose report it is, and which saved cases its verdict speaks for.
struct HuntRecord {
  std::string kernel, kernel_in_tree;  // As in a KernelLocation.
  std::set<std::string> fingerprints;
};

struct Report {
  std::vector<KernelReport> kernels;
  std::optional<std::uint64_t> seed = kDefaultSeed;  // None where runs with different seeds were merged.
  std::optional<HuntRecord> hunt;
  std::string version = FP4CHECK_VERSION;
};

[[nodiscard]] FindingReport report_on(const Finding& finding, const SavedFinding& saved);

[[nodiscard]] std::string to_json(Report report);

// Gives what the JSON holds, which is less than the text shows. An InputError names the file and the cause.
[[nodiscard]] Report read_report(const std::filesystem::path& path);

}  // namespace fp4check::reports
