#include <gtest/gtest.h>

#include <cmath>

#include "harness/contract/breaches.hpp"
#include "properties/cases/values/values.hpp"
#include "studies/error_tally.hpp"
#include "studies/feeding.hpp"
#include "studies/measure.hpp"
#include "studies/samples.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check::testing {
namespace {

TEST(Feeding, ALongLayerIsJudgedInFp16OnItsOwnMagnitudes) {
  const Contract contract{.accumulate = Accumulator::kFp16};
  const Problem layer = make_problem({64, 16384, 1}, {Pattern::kGaussian}, contract);
  const auto same_magnitudes = [](std::uint8_t x, std::uint8_t y) { return ((x ^ y) & 0x77) == 0; };
  const std::vector<Case> cases = judging_cases(layer, contract, 1);
  EXPECT_TRUE(std::ranges::any_of(cases, [&](const Case& made) { return made.calls.front().problem == layer; }));
  EXPECT_TRUE(std::ranges::any_of(cases, [&](const Case& made) {
    const Problem& problem = made.calls.front().problem;
    return problem.a.scales == layer.a.scales &&
           std::ranges::equal(problem.a.values.bytes, layer.a.values.bytes, same_magnitudes) &&
           std::ranges::any_of(rms_limits_for(problem, contract.rounding(), {}), &RmsLimit::rules_out_zeros);
  }));
}

TEST(ErrorTally, CountsKnownErrors) {
  // The answer is 1, where fp16's step is 2^-10.
  const std::vector<RowTerms> rows(4, {.sum = 1, .magnitude = 1, .count = 1});
  const std::vector<OutputBits> outputs{0x3C00, 0x3C00, 0x3C04, 0x7C00};
  const std::vector<double> unquantised(4, 2.5);
  ErrorTally tally;
  tally.add({rows, {}, outputs, {}, unquantised, 2});
  const Errors errors = tally.errors();
  EXPECT_EQ(std::tuple(errors.outputs, errors.overflows, errors.outside_bound), std::tuple(4, 1, 2));
  EXPECT_EQ(std::tuple(errors.median_ulps, errors.max_ulps, errors.correctly_rounded), std::tuple(0, 4, 0.5));
  EXPECT_EQ(std::tuple(errors.histogram[0], errors.histogram[3], errors.bound_used), std::tuple(2, 1, 8));
  EXPECT_DOUBLE_EQ(errors.bias_ulps, 4.0 / 3);
  EXPECT_DOUBLE_EQ(errors.split.arithmetic, 0x1p-8 / std::sqrt(3));
  EXPECT_EQ(std::tuple(errors.split.rounding, errors.split.quantisation), std::tuple(0, 0.25));
}

TEST(Feeding, KeepsTheAnswersAndStaysInsideTheContract) {
  const Problem problem = make_problem({37, 1001, 1}, {Pattern::kGaussian, AlphaKind::kAny}, {});
  const std::vector<RowTerms> wanted = fast_row_terms(view_of(problem));
  for (const Contract& contract : {Contract(), contest_contract(), Contract{.max_scale = 100}}) {
    const std::optional<FittedProblem> fitted = fit_to_contract(problem, contract);
    ASSERT_TRUE(fitted);
    EXPECT_TRUE(breaches(plain_call(fitted->problem, contract), contract).empty());
    const std::vector<RowTerms> rows = fast_row_terms(view_of(fitted->problem));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double answer = rows[i].sum * fitted->problem.alpha * fitted->factor;
      EXPECT_EQ(answer, i < wanted.size() ? wanted[i].sum * problem.alpha : 0);
    }
  }
  EXPECT_FALSE(fit_to_contract(problem, {.max_k = 1000}));
}

TEST(Cancellation, ReachesTheRatioAskedFor) {
  for (const double ratio : {1, 16, 4096}) {
    Problem problem = make_problem({8, 4096, 1}, {Pattern::kGaussian}, {});
    steer_cancellation(problem, ratio, 1);
    for (const RowTerms& row : fast_row_terms(view_of(problem))) EXPECT_NEAR(row.magnitude / row.sum, ratio, ratio / 5);
  }
}

TEST(OverflowMap, SeesAPathThatOnlyLongRowsTake) {
  const std::vector<Subject> all = models();
  const Subject mixed{"mixed", all[1].contract,
                      [&all](const Problem& problem) { return all[problem.shape.k < 1024 ? 0 : 1].compute(problem); }};
  EXPECT_EQ(map_overflows(mixed).least_product, 65536);
}

TEST(WayOfAdding, IsNeverCoarserThanASoundKernelDeclares) {
  for (const Planted& planted : planted_kernels(DeviceKind::kCpu, false)) {
    LoadedKernel kernel(planted.name);
    const Contract& contract = kernel.judge().contract();
    const std::string way = way_of_adding(subject_of(kernel.runner(), contract), 1);
    std::vector<std::string_view> allowed{kExactWay};
    if (contract.accumulate != Accumulator::kExact) allowed.insert(allowed.end(), {kFp32Way, kTruncatingWay});
    if (contract.accumulate == Accumulator::kFp16) allowed.insert(allowed.end(), {kFp16BlocksWay, kFp16Way});
    EXPECT_TRUE(contains(allowed, way)) << planted.name << ": " << way;
  }
}

}  // namespace
}  // namespace fp4check::testing
