#include "tests/support/kernels.hpp"

#include <fstream>
#include <sstream>
#include "harness/support_directory.hpp"

namespace fp4check::testing {
namespace {

std::filesystem::path faults_directory() { return build_directory() / "tests" / "faults"; }

std::string path_or_name(const std::string& name, bool emulated) {
  const std::filesystem::path planted = faults_directory() / (emulated ? "emulated" : "") / (name + ".so");
  return std::filesystem::exists(planted) ? planted.string() : name;
}

}  // namespace

std::filesystem::path build_directory() { return support_directory().parent_path().parent_path(); }

std::vector<Planted> planted_kernels(DeviceKind device, bool faulty) {
  std::vector<Planted> kernels;
  std::ifstream table(faults_directory() / "catalogue.tsv");
  for (std::string line; std::getline(table, line);) {
    std::vector<std::string> fields;
    std::istringstream row(line);
    for (std::string field; std::getline(row, field, '\t');) fields.push_back(field);
    if (fields.at(1) != name_of(device) || (fields.at(2) == "faulty") != faulty) continue;
    kernels.push_back({fields[0], device, faulty, fields.at(3), fields.at(4), fields.at(5)});
  }
  return kernels;
}

std::vector<std::string> gpu_kernels() {
  std::vector<std::string> names;
  for (const BuiltIn& kernel : built_in_kernels()) {
    if (kernel.device == DeviceKind::kCuda) names.push_back(kernel.name);
  }
  return names;
}

LoadedKernel::LoadedKernel(const std::string& name, const RunnerOptions& options, const CompileOptions& compile)
    : runner_(prepare_kernel(path_or_name(name, compile.emulated), compile), options) {
  const Contract contract = parse_contract(runner_.declared_contract().value_or(""), name);
  runner_.use(contract.device);
  judge_ = std::make_unique<Judge>(runner_, contract);
}

std::string faults_of(const CheckResult& result) {
  std::string text;
  for (const Finding& finding : result.findings) {
    if (finding.in_contract())
      text += finding.diagnosis + " at " + to_string(finding.failure.call().problem.shape) + "\n";
  }
  return text;
}

bool has_every_launch(const CheckResult& result, const Contract& contract) {
  auto launches = result.coverage.launches;
  if (!contract.overlap) launches.set(static_cast<std::size_t>(Launch::kOverlapped));
  return launches.all();
}

std::string failures_at(Judge& judge, const Shape& shape, PlacementStyle style, std::span<const Pattern> patterns) {
  RecipeDrawer drawer(judge.contract(), kDefaultSeed);
  std::string text;
  for (const Pattern pattern : patterns) {
    for (const std::uint64_t seed : {0, 1}) {
      Recipe recipe = drawer.draw(shape, pattern, style);
      recipe.values.seed = seed;
      const Trial trial = judge.run(make_call(recipe, judge.contract()));
      if (trial.failed() || trial.was_given_up())
        text += "pattern " + std::to_string(static_cast<int>(pattern)) + " at " + to_string(shape) + "\n";
    }
  }
  return text;
}

}  // namespace fp4check::testing
