// Every pair of formats goes through the generators, the contract and the judge.
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "harness/contract/breaches.hpp"
#include "properties/cases/plan.hpp"
#include "properties/cases/resize.hpp"
#include "reference/bounds/error_bound.hpp"

namespace fp4check {
namespace {

class EachPair : public ::testing::TestWithParam<Formats> {};

INSTANTIATE_TEST_SUITE_P(Formats, EachPair, ::testing::ValuesIn(all_pairs()), [](const auto& test) {
  return std::string(test.param.a->name) + "_" + std::string(test.param.b->name);
});

bool shows_a_sum(const Allowance& allowance) { return allowance.evidence != Evidence::kNone && !allowance.accepts(0); }

TEST_P(EachPair, GetsEvidenceFromEveryPatternInsideANarrowContract) {
  for (const std::string keys : {"", "min_scale = 0.02\nmax_scale = 100\nscale_exponents = [-13, 9]"}) {
    const Contract contract = parse_contract("max_n = 3\n" + keys, "test").for_pair(GetParam());
    for (const Pattern pattern : patterns_for(GetParam())) {
      SCOPED_TRACE(std::string(row_of(pattern).name) + " " + keys);
      bool has_evidence = false;
      for (std::uint64_t seed = 0; seed < 4; ++seed) {
        const Call call = make_call(
            {{17, 333, 2, 3}, {pattern, AlphaKind::kOne, OutputType::kF32, seed}, plain_placement(contract)}, contract);
        ASSERT_EQ(call.problem.formats(), GetParam());
        EXPECT_EQ(breaches(call, contract), std::vector<std::string_view>());
        EXPECT_TRUE(select(call.problem, select_all(call.problem.shape)) == call.problem);
        EXPECT_TRUE(std::ranges::all_of(fast_row_terms(view_of(call.problem)), &RowTerms::is_finite));
        has_evidence |= std::ranges::any_of(allowances_for(call.problem, contract.rounding()), shows_a_sum);
      }
      EXPECT_TRUE(has_evidence);
    }
  }
}

TEST_P(EachPair, HasExactRowsInACombWhateverItRoundsTo) {
  for (const char* keys : {"", "accumulate = 'fp16'", "accumulate = 'bf16'", "output_roundings = 2"}) {
    const Contract contract = parse_contract(keys, "test").for_pair(GetParam());
    const Problem problem =
        make_problem({256, 4096, 1, 2}, {Pattern::kComb, AlphaKind::kOne, OutputType::kBf16, 1}, contract);
    const std::vector<Allowance> allowances = allowances_for(problem, contract.rounding());
    EXPECT_GT(std::ranges::count_if(allowances, shows_a_sum), 256) << keys;
  }
}

TEST_P(EachPair, HasEachE8m0CodeOfEitherOperandJudgedInThePlan) {
  const Contract contract =
      parse_contract("device = 'cpu'\nscale_exponents = [-127, 127]", "test").for_pair(GetParam());
  std::set<std::pair<Role, Code>> judged;
  for (const Recipe& recipe : make_plan(contract, {}, 1)) {
    if (recipe.values.pattern != Pattern::kScaleExponent) continue;
    const Problem problem = make_call(recipe, contract).problem;
    if (!shows_a_sum(allowances_for(problem, contract.rounding()).front())) continue;
    for (const Role role : scale_roles(GetParam())) judged.emplace(role, codes_for(problem, role, {})[0]);
  }
  for (const Role role : scale_roles(GetParam())) {
    for (Code code = 0; code < 255 && &type_of(role, GetParam()) == &kE8m0; ++code)
      EXPECT_TRUE(judged.contains({role, code})) << name_of(role) << " " << code;
  }
}

TEST(ThePlan, HasALoneNanInEitherOperandOfShortAndOfLongRows) {
  const Contract contract = parse_contract("nan_scales = true", "test");
  std::set<std::pair<Role, std::int64_t>> seen;
  for (const Recipe& recipe : make_plan(contract, kEmulatedDevice.effort, 1)) {
    if (recipe.values.pattern != Pattern::kNanScales || recipe.shape.outputs() != 1) continue;
    const Problem problem = make_call(recipe, contract).problem;
    const auto has_nan = [&](const CodeMatrix& scales) {
      return std::any_of(scales.row(0, 0), scales.row(0, 0) + problem.shape.k / problem.block_size(),
                         [](Code code) { return std::isnan(kE4m3.decode(code)); });
    };
    if (has_nan(problem.a.scales) != has_nan(problem.b.scales))
      seen.emplace(has_nan(problem.a.scales) ? Role::kSfa : Role::kSfb, problem.shape.k);
  }
  for (const Role role : kScaleRoles) {
    for (const std::int64_t k : {std::int64_t{768}, kMaxK})
      EXPECT_TRUE(seen.contains({role, k})) << name_of(role) << " " << k;
  }
}

TEST(TheTokensOfAComb, DifferInSignsAndInScales) {
  const Problem problem = make_problem({16, 256, 1, 17}, {Pattern::kComb}, {});
  const auto row_of_bytes = [](const CodeMatrix& matrix, std::int64_t token) {
    return std::vector(matrix.row(token, 0), matrix.row(token + 1, 0));
  };
  for (std::int64_t token = 1; token < 17; ++token) {
    EXPECT_NE(row_of_bytes(problem.b.values, token), row_of_bytes(problem.b.values, 0));
    EXPECT_NE(row_of_bytes(problem.b.scales, token), row_of_bytes(problem.b.scales, 0));
  }
}

TEST(Formats, PutTwoScalesTogetherWhoseProductUnderflows) {
  const Contract contract =
      parse_contract("device = 'cpu'\noperands = [['mxfp4', 'mxfp4']]\nscale_exponents = [-70, 70]", "test");
  const auto underflows = [&](const Recipe& recipe) {
    if (recipe.values.pattern != Pattern::kScaleExponent) return false;
    const Problem problem = make_call(recipe, contract).problem;
    return problem.a.scale_at(0, 0, 0) * problem.b.scale_at(0, 0, 0) < 0x1p-127;
  };
  EXPECT_TRUE(std::ranges::any_of(make_plan(contract, {}, 1), underflows));
}

}  // namespace
}  // namespace fp4check
