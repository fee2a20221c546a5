// Hunts are counted in cases here, so that a slow machine passes too.
#include <gtest/gtest.h>

#include <fstream>

#include "fuzz/hunt.hpp"
#include "tests/support/checkout.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

std::string narrow_path(const std::string& name) { return path_in_checkout("tests/faults/narrow/" + name + ".cpp"); }

std::vector<std::string> narrow_faults() {
  std::ifstream table(path_in_checkout("tests/faults/narrow/catalogue.tsv"));
  std::vector<std::string> names;
  std::string cause;
  for (std::string name; std::getline(table, name, '\t') && std::getline(table, cause);) names.push_back(name);
  return {names.begin() + 1, names.end()};
}

CheckResult hunt_for(const std::string& name, std::int64_t cases, bool fail_fast) {
  LoadedKernel kernel(name, {.traced = true}, {.with_coverage = true});
  fuzz::Ledger ledger([](const Finding&, std::optional<std::size_t>) {});
  fuzz::hunt(kernel.judge(), ledger, {.stream = {kDefaultSeed}, .most_cases = cases, .fail_fast = fail_fast});
  CheckResult result = ledger.summary().result;
  for (const Finding& finding : result.findings)
    EXPECT_TRUE(kernel.judge().run(finding.failure.calls, Isolation::kNewProcess).failed());
  return result;
}

class NarrowFault : public ::testing::TestWithParam<std::string> {};

TEST_P(NarrowFault, IsFound) { EXPECT_TRUE(hunt_for(narrow_path(GetParam()), 150000, true).has_fault()); }

INSTANTIATE_TEST_SUITE_P(Fuzz, NarrowFault, ::testing::ValuesIn(narrow_faults()),
                         [](const auto& test) { return test.param; });

TEST(Hunt, AccusesNoSoundKernel) {
  std::vector<std::string> names{narrow_path("sound")};
  for (const Planted& planted : planted_kernels(DeviceKind::kCpu, false)) names.push_back(planted.name);
  for (const std::string& name : names) {
    const CheckResult result = hunt_for(name, 3000, true);
    EXPECT_EQ(faults_of(result), "") << name;
    EXPECT_GE(result.cases, 3000) << name;
  }
}

TEST(Hunt, GoesOnToAKernelsOtherFaults) { EXPECT_GE(hunt_for("several_faults", 20000, false).findings.size(), 3); }

}  // namespace
}  // namespace fp4check::testing
