#include "tests/properties/planted_suite.hpp"

#include <gmock/gmock.h>

#include "properties/diagnosis/diagnose.hpp"

namespace fp4check::testing {
namespace {

TEST_P(Fault, IsCaughtNamedAndReplayed) {
  LoadedKernel kernel(GetParam().name, {.timeout = GetParam().kind == "hang" ? std::optional(1.5) : std::nullopt});
  const CheckResult result = check(kernel.lab(), {.fail_fast = true});
  ASSERT_TRUE(result.has_fault()) << GetParam().cause;
  const Finding& finding = result.findings.front();
  EXPECT_THAT(finding.diagnosis, ::testing::ContainsRegex(GetParam().diagnosis)) << GetParam().cause;
  EXPECT_EQ(std::ranges::count(kProperties, finding.property, &Property::name), 1);
  EXPECT_TRUE(kernel.lab().run(finding.failure.calls, Isolation::kNewProcess).failed());
}

TEST_P(SoundKernel, IsNotAccused) {
  LoadedKernel kernel(GetParam().name);
  const CheckResult result = check(kernel.lab(), {});
  EXPECT_EQ(faults_of(result), "");
  EXPECT_GT(result.cases, 2000);
}

}  // namespace
}  // namespace fp4check::testing
