#include <gmock/gmock.h>

#include <cmath>

#include "harness/contract/breaches.hpp"
#include "properties/cases/values/values.hpp"
#include "studies/error_tally.hpp"
#include "studies/feeding.hpp"
#include "studies/judged_layers.hpp"
#include "studies/measure.hpp"
#include "studies/pairs.hpp"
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
  const std::vector<Allowance> allowances(4, allowance_for(rows.front(), {}));
  tally.add({rows, allowances, 1, OutputType::kF16, outputs, {}, unquantised, 2});
  const Errors errors = tally.errors();
  EXPECT_EQ(std::tuple(errors.outputs, errors.overflows, errors.outside_bound), std::tuple(4, 1, 2));
  EXPECT_EQ(std::tuple(errors.median_ulps, errors.max_ulps, errors.correctly_rounded), std::tuple(0, 4, 0.5));
  EXPECT_EQ(std::tuple(errors.histogram[0], errors.histogram[3], errors.bound_used), std::tuple(2, 1, 8));
  EXPECT_DOUBLE_EQ(errors.bias_ulps, 4.0 / 3);
  EXPECT_DOUBLE_EQ(errors.split.arithmetic, 0x1p-8 / std::sqrt(3));
  EXPECT_EQ(std::tuple(errors.split.rounding, errors.split.quantisation), std::tuple(0, 0.25));
}

// The default; the contest's; and each key that limits scales, tokens or sums.
std::vector<Contract> narrow_contracts() {
  return {Contract(),
          contest_contract(),
          {.max_scale = 100},
          {.max_scale = 8, .min_scale = 0x1p-6, .scale_exponents = {0, 12}},
          {.alpha = false, .scale_exponents = {-12, 0}},
          {.accumulate = Accumulator::kBf16, .max_n = 8, .n_multiple = 4},
          {.k_multiple = 128, .max_n = 3, .output_roundings = 2}};
}

TEST(Feeding, KeepsTheAnswersInEveryPair) {
  for (const Formats& pair : all_pairs()) {
    for (const Contract& whole : narrow_contracts()) {
      const Contract contract = whole.for_pair(pair);
      const Shape shape{37, 1001, 1, std::min<std::int64_t>(3, contract.max_n)};
      const Problem problem = make_problem(shape, {Pattern::kGaussian, AlphaKind::kAny}, Contract().for_pair(pair));
      const FittedProblem fitted = fit_to_contract(problem, contract);
      ASSERT_EQ(std::pair(fitted.why_none, fitted.requantised), std::pair(std::string(), std::int64_t{0}))
          << to_toml(contract);
      const std::vector<RowTerms> wanted = fast_row_terms(view_of(problem)),
                                  rows = fast_row_terms(view_of(fitted.problem));
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
        const Output output = fitted.problem.shape.output_at(i);
        const RowTerms real =
            output.row < shape.m && output.token < shape.n ? wanted[shape.index_of(output)] : RowTerms();
        const double room = pair.b == &kF16Values ? real.magnitude * 0x1p-20 : 0;  // A halved token may be subnormal.
        ASSERT_NEAR(rows[i].sum * fitted.problem.alpha * fitted.factor, real.sum * problem.alpha, room)
            << to_toml(contract);
      }
    }
  }
  EXPECT_EQ(fit_to_contract(Problem({1, 1001, 1}), {.max_k = 1000}).why_none, "it is past the contract's sizes");
}

// Four blocks of ones, under scales with these exponents, times ones.
Problem blocks_at(const std::array<int, 4>& exponents) {
  Problem problem({1, 128, 1}, {&kMxfp4, &kBf16Values});
  for (Operand* operand : {&problem.a, &problem.b}) operand->values.fill(operand->format->value.one());
  for (int s = 0; s < 4; ++s) problem.a.scales.codes(0, 0).set(s, kE8m0.power_of_two(exponents[s]));
  return problem;
}

TEST(Feeding, CountsTheBlocksThatCannotKeepTheirScalesAndRefusesMost) {
  const Contract contract{.scale_exponents = {-2, 2}};
  Problem problem = blocks_at({20, 16, 15, -127});
  problem.a.values.codes(0, 0).fill(96, 128, 0);
  const FittedProblem fitted = fit_to_contract(problem, contract);
  EXPECT_EQ(std::tuple(fitted.requantised, fitted.problem.alpha), std::tuple(1, 0x1p18));
  EXPECT_EQ(std::pair(fitted.problem.a.value(0, 64, 0), fitted.problem.a.scale_at(0, 64, 0)), std::pair(0.5, 0.25));
  EXPECT_THAT(fit_to_contract(blocks_at({20, 10, 10, 10}), contract).why_none,
              ::testing::HasSubstr("2^-2 of scale_exponents"));
}

// Rows from 1 down to 2^-17, and a row of zeros.
StoredLayer wide_layer() {
  const auto in_format = [](const Format& format) {
    std::vector<float> elements(std::size_t{19} * 80);
    for (int i = 0; i < 18 * 80; ++i) elements[i] = std::ldexp(std::sin(static_cast<float>(i)), -(i / 80));
    return quantise(elements, 19, 80, 1, format);
  };
  return {.name = "w", .m = 19, .k = 80, .load = [in_format] { return Layer{in_format}; }};
}

TEST(JudgedLayers, CallEveryPairWithFewTokensAndSeveralAndStayInsideTheContract) {
  const std::vector<Setting> layers = layer_settings({wide_layer()}, {.gaussians = kMostTokens});
  for (Contract contract : narrow_contracts()) {
    contract.operands = all_pairs();
    JudgedLayers judged(layers, false, contract, 1);
    std::set<Formats> pairs;
    std::set<std::int64_t> tokens;
    for (const GivenTensor& tensor : judged.tensors([](const std::string&) {})) {
      const GivenCases given = tensor.make_cases();
      EXPECT_EQ(given.why_none, "");
      for (const Case& made : given.cases) {
        const Call& call = made.calls.front();
        ASSERT_THAT(breaches(call, contract), ::testing::IsEmpty())
            << to_string(call.problem.formats()) << to_toml(contract);
        pairs.insert(call.problem.formats());
        tokens.insert(call.problem.shape.n);
      }
    }
    EXPECT_EQ(pairs.size(), contract.operands.size());
    EXPECT_EQ(tokens, (std::set{contract.n_multiple, contract.max_n}));
    EXPECT_EQ(std::pair(judged.called(), judged.left_out()), std::pair(std::int64_t{1}, std::int64_t{0}));
    if (contract.min_scale > 0) {
      EXPECT_TRUE(judged.requantised());
    }
  }
}

TEST(Pairs, AreAllStudiedIfFewAndElseOneForEachStoredFormat) {
  const std::vector<Formats> few{{&kNvfp4, &kBf16Values}, {&kMxfp4, &kBf16Values}};
  const std::vector<Setting> stored{{.stored = &kMxfp4}, {.stored = &kMxfp8}};
  EXPECT_EQ(pairs_to_study(few, {}), few);
  EXPECT_EQ(pairs_to_study(few, stored), std::vector{few.back()});
  EXPECT_EQ(pairs_to_study(all_pairs(), {}), std::vector{Formats()});
  EXPECT_EQ(pairs_to_study(all_pairs(), stored), (std::vector<Formats>{{&kMxfp4, &kMxfp4}, {&kMxfp8, &kMxfp8}}));
}

TEST(Conclusion, RanksByArithmeticAndNotByTheOutputType) {
  const auto kernel = [](const char* name, OutputType output, double arithmetic, double rounding) {
    return KernelStudy{.name = name,
                       .operands = {&kMxfp4, &kBf16Values},
                       .output = output,
                       .typical = {.outputs = 1, .split = {0.1, arithmetic, rounding}}};
  };
  const Study study{
      .kernels = {kernel("sloppy", OutputType::kF32, 1e-4, 3e-8), kernel("coarse", OutputType::kBf16, 1e-7, 2e-3)}};
  EXPECT_EQ(study.ranking().front()->name, "coarse");
  EXPECT_THAT(conclude(study).front(),
              ::testing::AllOf(::testing::HasSubstr("the weights alone to MXFP4, with bf16 activations"),
                               ::testing::HasSubstr("arithmetic of sloppy")));
}

TEST(Cancellation, ReachesTheRatioAskedFor) {
  for (const double ratio : {1, 16, 4096}) {
    Problem problem = make_problem({8, 4096, 1}, {Pattern::kGaussian}, {});
    steer_cancellation(problem, ratio, 1);
    for (const RowTerms& row : fast_row_terms(view_of(problem))) EXPECT_NEAR(row.magnitude / row.sum, ratio, ratio / 5);
  }
}

TEST(OverflowMap, SeesAPathThatOnlyLongRowsTake) {
  const std::vector<Subject> all = models({});
  const Subject mixed{"mixed", all[1].contract,
                      [&all](const Problem& problem) { return all[problem.shape.k < 1024 ? 0 : 1].compute(problem); }};
  EXPECT_EQ(map_overflows(mixed).least_product, 65536);
}

TEST(WayOfAdding, NamesEachModelInEveryPair) {
  for (const Formats& pair : all_pairs()) {
    for (const Subject& model : models(pair)) {
      // These blocks' sums fit fp16.
      const bool loses_nothing = pair == Formats{&kMxfp4, &kMxfp4} && model.name.ends_with(kFp16BlocksWay);
      EXPECT_EQ("model: " + way_of_adding(model, 1), loses_nothing ? "model: fp32" : model.name) << to_string(pair);
    }
  }
}

TEST(WayOfAdding, IsNeverCoarserThanASoundKernelDeclares) {
  for (const Planted& planted : planted_kernels(DeviceKind::kCpu, false)) {
    LoadedKernel kernel(planted.name);
    const Contract contract = kernel.judge().contract().for_pair(kernel.judge().contract().formats());
    const std::string way = way_of_adding(subject_of(kernel.runner(), contract), 1);
    std::vector<std::string_view> allowed{kExactWay};
    if (contract.accumulate != Accumulator::kExact) allowed.insert(allowed.end(), {kFp32Way, kTruncatingWay});
    if (contract.accumulate == Accumulator::kFp16) allowed.insert(allowed.end(), {kFp16BlocksWay, kFp16Way});
    if (contract.accumulate == Accumulator::kBf16) allowed.insert(allowed.end(), {kBf16BlocksWay, kBf16Way});
    if (contract.output_roundings > 1) allowed.push_back(kEarlyRoundingWay);
    EXPECT_TRUE(contains(allowed, way)) << planted.name << ": " << way;
  }
}

}  // namespace
}  // namespace fp4check::testing
