// What the command line asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/stream.hpp"
#include "harness/build/kernel_source.hpp"
#include "harness/contract/contract.hpp"
#include "properties/check.hpp"
#include "weights/weights.hpp"

namespace fp4check::cli {

enum class ExitStatus : std::uint8_t { kPassed, kFinding, kBadInput, kCouldNotCheck };

struct Options {
  std::vector<std::string> kernels;
  std::string case_path;
  std::optional<std::string> contract;
  std::optional<DeviceKind> device;
  std::uint64_t seed = kDefaultSeed;
  std::vector<Shape> shapes;
  std::vector<std::string> shape_lists;  // The files that some of them came from.
  std::optional<double> timeout;
  bool fail_fast = false;
  bool allow_partial = false;
  bool verbose = false;
  std::optional<Tiling> scales;
  std::int64_t runs = 21;
  CompileOptions compile;
  std::string out_dir = "fp4check-cases";
  std::optional<std::string> json_path, junit_path, csv_path, html_path, markdown_path;
  std::optional<std::string> baseline;
  bool update_baseline = false;
  std::optional<std::string> corpus;
  std::optional<Sanitizer> sanitizer;

  std::optional<std::string> weights, tensor_pattern, vector_path;
  bool transposed = false;
  std::optional<GlobalScale> global_scale;

  // For fuzz and merge.
  std::optional<double> seconds;
  std::optional<std::int64_t> most_cases;
  std::int64_t jobs = 1;
  fuzz::Shard shard;
  std::vector<std::string> sources;

  // A known finding is no reason to stop.
  bool stops_at_first() const { return fail_fast && !baseline; }

  // These come from a command, not from a flag.
  bool traced = false;
  std::string gpu;
};

ExitStatus run_check(const Options& options);
ExitStatus run_replay(const Options& options);
ExitStatus run_infer(const Options& options);
ExitStatus run_fuzz(const Options& options);
ExitStatus run_merge(const Options& options);
ExitStatus run_study(const Options& options);
ExitStatus run_bench(const Options& options);
ExitStatus run_list(const Options& options);

using Subcommand = ExitStatus (*)(const Options&);

// Null if there is nothing more to do, as after --help. Throws an InputError for bad usage.
[[nodiscard]] Subcommand parse_flags(int argc, char** argv, Options& options);

}  // namespace fp4check::cli
