#include "tests/properties/planted_suite.hpp"

#include <gmock/gmock.h>

#include "properties/diagnosis/diagnose.hpp"

namespace fp4check::testing {
namespace {

TEST_P(Fault, IsCaughtNamedAndReplayed) {
  const bool needs_timeout = GetParam().kind == "hang" && !GetParam().is_emulated;
  LoadedKernel kernel(GetParam().name, {.timeout = needs_timeout ? std::optional(1.5) : std::nullopt},
                      {.emulated = GetParam().is_emulated});
  const CheckResult result = check(kernel.judge(), {.shapes = GetParam().shapes, .fail_fast = true});
  ASSERT_TRUE(result.has_fault()) << GetParam().cause;
  const Finding& finding = result.findings.front();
  EXPECT_THAT(finding.diagnosis, ::testing::ContainsRegex(GetParam().diagnosis)) << GetParam().cause;
  EXPECT_EQ(std::ranges::count(kProperties, finding.property, &Property::name), 1);
  EXPECT_TRUE(kernel.judge().run(finding.failure.calls, Isolation::kNewProcess).failed());
}

TEST_P(SoundKernel, IsNotAccused) {
  LoadedKernel kernel(GetParam().name, {}, {.emulated = GetParam().is_emulated});
  const CheckResult result = check(kernel.judge(), {.shapes = GetParam().shapes});
  EXPECT_EQ(faults_of(result), "");
  EXPECT_GT(result.cases, GetParam().shapes.empty() ? 2000 : 200);
}

}  // namespace
}  // namespace fp4check::testing
