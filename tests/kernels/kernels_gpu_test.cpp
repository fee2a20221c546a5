#include <gtest/gtest.h>

#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

class BuiltInKernel : public ::testing::TestWithParam<std::string> {};

// With no note either: a built-in kernel refuses what its contract leaves out.
TEST_P(BuiltInKernel, PassesEveryCase) {
  LoadedKernel kernel(GetParam());
  const CheckResult result = check(kernel.judge(), {});
  for (const Finding& finding : result.findings)
    ADD_FAILURE() << finding.diagnosis << " at " << to_string(finding.failure.call().problem.shape);
  EXPECT_GT(result.cases, 10000);
  EXPECT_TRUE(has_every_launch(result, kernel.judge().contract()));
}

// Most of the plan's long rows come few at a time, and a kernel may have a path for that. These outnumber any GPU's
// multiprocessors.
TEST_P(BuiltInKernel, PassesManyLongRows) {
  LoadedKernel kernel(GetParam());
  for (const PlacementStyle style : {PlacementStyle::kAligned, PlacementStyle::kAllOdd}) {
    for (const Shape& shape : {Shape{257, 17408, 1}, Shape{129, 40001, 2}})
      EXPECT_EQ(failures_at(kernel.judge(), shape, style, kPatterns), "");
  }
  EXPECT_EQ(failures_at(kernel.judge(), {257, kMaxK, 1}, PlacementStyle::kUsual, std::array{Pattern::kLargestSum}), "");
}

TEST(Tokens, TakesALastLaunchOfThreeTokens) {
  LoadedKernel kernel("tokens");
  const Shape shape{17, 32, 1, 65535 * 16 + 3};
  EXPECT_EQ(failures_at(kernel.judge(), shape, PlacementStyle::kAligned, std::array{Pattern::kDense}), "");
}

INSTANTIATE_TEST_SUITE_P(Gpu, BuiltInKernel, ::testing::ValuesIn(gpu_kernels()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace fp4check::testing
