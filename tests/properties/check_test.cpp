// What a whole check makes of a kernel, beyond catching it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "properties/infer.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

using ::testing::HasSubstr;

CheckResult whole_check(const std::string& name) {
  LoadedKernel kernel(name);
  return check(kernel.judge(), {});
}

TEST(Check, PassesTheCpuKernelAndSaysWhatItCovered) {
  const CheckResult result = whole_check("cpu");
  EXPECT_THAT(result.findings, ::testing::IsEmpty());
  EXPECT_TRUE(result.coverage.codes.all());
  EXPECT_TRUE(result.coverage.sfa_bytes.all() && result.coverage.sfb_bytes.all());
  EXPECT_TRUE(result.coverage.k_residues.all());
  EXPECT_TRUE(result.coverage.layouts.all() && result.coverage.scale_layouts.all() && result.coverage.outputs.all());
}

class OneCause : public ::testing::TestWithParam<const char*> {};

TEST_P(OneCause, IsReportedOnceHoweverManyCasesFail) {
  const CheckResult result = whole_check(GetParam());
  EXPECT_EQ(std::ranges::count_if(result.findings, &Finding::in_contract), 1) << faults_of(result);
}

INSTANTIATE_TEST_SUITE_P(Check, OneCause,
                         ::testing::Values("k_sfb_staged_by_256", "k_last_block_unmasked", "k_four_tiles_always",
                                           "scale_exponent_15_as_480", "high_nibbles_dropped", "a_row_stride_ignored",
                                           "b_cached_by_address", "a_over_read_by_a_byte",
                                           "accumulates_fp16_declares_fp32", "crash_on_three_blocks"),
                         [](const auto& test) { return test.param; });

TEST(Check, FindsEachOfSeveralFaults) {
  std::vector<std::string> faults;
  std::vector<std::string> notes;
  for (const Finding& finding : whole_check("several_faults").findings)
    (finding.in_contract() ? faults : notes).push_back(finding.diagnosis);
  EXPECT_THAT(faults, ::testing::UnorderedElementsAre(HasSubstr("from k = 256 on are ignored"),
                                                      HasSubstr("high nibbles"), HasSubstr("scale product overflows"),
                                                      HasSubstr("batch 1 is never written")));
  EXPECT_THAT(notes, ::testing::IsSupersetOf({HasSubstr("SIGABRT"), HasSubstr("M is not a multiple of 32"),
                                              HasSubstr("row stride is ignored")}));
}

TEST(Check, GoesOnAfterACrash) {
  const CheckResult result = whole_check("crash_on_three_blocks");
  EXPECT_EQ(result.stopped_because, "");
  EXPECT_GT(result.cases, 5000);
  EXPECT_EQ(result.findings.at(0).failure.call().problem.shape, (Shape{1, 33, 1}));
}

TEST(Check, ShrinksToOneTerm) {
  LoadedKernel kernel("sfb_one_table_entry_wrong");
  const Problem problem = check(kernel.judge(), {.fail_fast = true}).findings.at(0).failure.call().problem;
  Problem expected({1, 1, 1});
  expected.a.values.bytes = expected.b.values.bytes = {kE2m1.one()};
  expected.b.scales.bytes = {0x53};
  EXPECT_TRUE(problem == expected);
}

TEST(Check, SavesAStaleCacheAsTwoCalls) {
  LoadedKernel kernel("b_cached_by_address");
  const Case saved = check(kernel.judge(), {.fail_fast = true}).findings.at(0).failure.calls;
  ASSERT_EQ(saved.calls.size(), 2U);
  EXPECT_THAT(faults_of(replay(kernel.judge(), saved)), HasSubstr("earlier call's b"));
  EXPECT_EQ(faults_of(replay(kernel.judge(), {{saved.calls.back()}})), "");
}

TEST(Check, NotesSilentWrongAnswersOutsideTheContract) {
  const CheckResult result = whole_check("sound_wrong_outside");
  std::vector<std::string_view> keys;
  for (const Finding& finding : result.findings)
    keys.insert(keys.end(), finding.breaches.begin(), finding.breaches.end());
  EXPECT_FALSE(result.has_fault());
  EXPECT_THAT(keys, ::testing::UnorderedElementsAre("m_multiple", "k_multiple", "layouts", "alpha"));
}

TEST(Check, HasNoNoteForAKernelThatRefuses) {
  EXPECT_THAT(whole_check("sound_refuses_outside").findings, ::testing::IsEmpty());
}

Contract inferred(const std::string& name) {
  LoadedKernel kernel(name);
  return infer_contract(kernel.runner(), {.device = DeviceKind::kCpu}, kDefaultSeed, false, [](std::string_view) {})
      .value();
}

TEST(Infer, FindsTheMultiplesAndLayoutsThatAKernelNeeds) {
  const Contract contract = inferred("sound_wrong_outside");
  EXPECT_EQ(contract.m_multiple, 128);
  EXPECT_EQ(contract.k_multiple, 64);
  EXPECT_EQ(contract.max_k, kMaxK);
  EXPECT_FALSE(contract.alpha);
  EXPECT_EQ(contract.layouts, std::vector{LayoutKind::kDense});
}

TEST(Infer, StopsAtTheLastScaleThatIsDecodedRightly) {
  const Contract contract = inferred("scale_exponent_15_as_480");
  EXPECT_EQ(contract.max_scale, 240);
  EXPECT_EQ(contract.k_multiple, 1);
}

}  // namespace
}  // namespace fp4check::testing
