// What the command line asked for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/contract.hpp"
#include "harness/kernel_source.hpp"
#include "properties/check.hpp"

namespace fp4check::cli {

enum class ExitStatus : std::uint8_t { kPassed, kFinding, kBadInput, kCouldNotCheck };

struct Options {
  std::vector<std::string> kernels;
  std::string case_path;
  std::optional<std::string> contract;
  std::optional<DeviceKind> device;
  std::uint64_t seed = kDefaultSeed;
  std::vector<Shape> shapes;
  std::optional<double> timeout;
  bool fail_fast = false;
  bool verbose = false;
  std::optional<Tiling> scales;
  int runs = 21;
  CompileOptions compile;
  std::string out_dir = "fp4check-cases";
  std::optional<std::string> json_path, junit_path;
};

ExitStatus run_check(const Options& options);
ExitStatus run_replay(const Options& options);
ExitStatus run_infer(const Options& options);
ExitStatus run_bench(const Options& options);
ExitStatus run_list();

}  // namespace fp4check::cli
