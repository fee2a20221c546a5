// Built-in and planted kernels, found beside the running test so that a build tree can move to a GPU machine.
#pragma once

#include <filesystem>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "properties/cases/plan.hpp"
#include "properties/check.hpp"

namespace fp4check::testing {

struct Planted {
  std::string name;
  DeviceKind device = DeviceKind::kCpu;
  bool faulty = false;
  std::string kind, cause, diagnosis;
  bool is_emulated = false;
  std::vector<Shape> shapes;  // If any, the only ones to try.
};

inline void PrintTo(const Planted& planted, std::ostream* stream) { *stream << planted.name; }

std::filesystem::path build_directory();
std::vector<Planted> planted_kernels(DeviceKind device, bool faulty);
std::vector<std::string> gpu_kernels();  // The built-in ones.

// A planted kernel by its name, or else whatever the command line would take, under its own contract.
class LoadedKernel {
 public:
  explicit LoadedKernel(const std::string& name, const RunnerOptions& options = {}, const CompileOptions& compile = {});
  Runner& runner() { return runner_; }
  Judge& judge() { return *judge_; }

 private:
  Runner runner_;
  std::unique_ptr<Judge> judge_;
};

// The diagnoses inside the contract, a line each.
std::string faults_of(const CheckResult& result);

// Of those that the contract promises.
[[nodiscard]] bool has_every_launch(const CheckResult& result, const Contract& contract);

// Calls the kernel twice with each pattern, on an even and an odd seed. A line for each call that did not pass.
std::string failures_at(Judge& judge, const Shape& shape, PlacementStyle style, std::span<const Pattern> patterns);

}  // namespace fp4check::testing
