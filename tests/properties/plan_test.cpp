#include "properties/cases/plan.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "base/files.hpp"
#include "harness/contract/breaches.hpp"
#include "properties/cases/generators.hpp"
#include "properties/cases/resize.hpp"
#include "properties/cases/suites/suites.hpp"
#include "properties/cases/tunings.hpp"
#include "properties/coverage.hpp"
#include "tests/support/checkout.hpp"

namespace fp4check {
namespace {

std::vector<Recipe> plan_for(const Contract& contract, std::uint64_t seed = 1) {
  return make_plan(contract, device_of(contract.device).effort, seed);
}

std::set<std::int64_t> sizes_in(const std::vector<Recipe>& plan, std::int64_t Shape::* size) {
  std::set<std::int64_t> sizes;
  for (const Recipe& recipe : plan) sizes.insert(recipe.shape.*size);
  return sizes;
}

class EachContract : public ::testing::TestWithParam<const char*> {};

TEST_P(EachContract, EveryCallStaysInside) {
  const Contract contract = parse_contract(GetParam(), "test");
  const std::vector<Recipe> plan = make_plan(contract, {1 << 20, 500, 1 << 12, 1, false}, 3);
  ASSERT_GT(plan.size(), 100U);
  for (const Recipe& recipe : plan) {
    ASSERT_TRUE(contract.allows(recipe.shape)) << to_string(recipe.shape);
    if (recipe.shape.elements() > (1 << 17)) continue;
    for (const Case& made : make_cases(recipe, contract)) {
      for (const Call& call : made.calls)
        ASSERT_THAT(breaches(call, contract), ::testing::IsEmpty()) << to_string(recipe.shape);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Plan, EachContract,
    ::testing::Values("", "accumulate = 'exact'\nnan_scales = true\nsigned_scales = true",
                      "m_multiple = 3\nk_multiple = 48\nmax_m = 10\nmax_k = 500\nmax_l = 2\nmax_scale = 1.5",
                      "alignment = 4096\nlayouts = ['padded']\nscale_layouts = ['8x4']\nb_rows = 8",
                      "accumulate = 'fp16'\nalpha = false\nstreams = false\noutputs = ['bf16']\n"
                      "layouts = ['dense', 'strided']\nscale_padding = 'zero'\nalignment = 16\nmax_scale = 240"));

TEST(Plan, EachSuiteAddsCasesAndIsInTheManual) {
  const std::string manual = read_file(testing::path_in_checkout("docs/judging.md"), 1 << 20);
  const Contract contract{
      .accumulate = Accumulator::kFp16, .shapes = {{48, 512, 3}}, .operands = {{&kNvfp4, &kBf16Values}}, .max_n = 4};
  for (const suites::Suite& suite : suites::kSuites) {
    suites::Planner plan(contract, kEmulatedDevice.effort, 1);
    suite.add_cases(plan);
    EXPECT_FALSE(plan.recipes.empty()) << suite.name;
    const std::string row = "| " + std::string(suite.name) + " | " + std::string(suite.finds) + " |";
    EXPECT_NE(manual.find(row), std::string::npos) << "docs/judging.md lacks " << row;
  }
}

TEST(Plan, SweepsTheSizesThatItPromises) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const std::vector<Recipe> plan = plan_for({.device = seed % 2 == 0 ? DeviceKind::kCpu : DeviceKind::kCuda}, seed);
    const std::set<std::int64_t> k = sizes_in(plan, &Shape::k);
    for (std::int64_t size = 16; size <= 2304; size += 16) EXPECT_TRUE(k.contains(size)) << size;
    for (std::int64_t power = 2; power <= 65536; power *= 2)
      EXPECT_THAT(k, ::testing::IsSupersetOf({power - 1, power, power + 1}));
    EXPECT_TRUE(k.contains(kMaxK));
    for (std::int64_t power = 2; power <= 256; power *= 2) {
      EXPECT_THAT(sizes_in(plan, &Shape::m), ::testing::IsSupersetOf({power - 1, power, power + 1}));
      EXPECT_THAT(sizes_in(plan, &Shape::l), ::testing::IsSupersetOf({power - 1, power, power + 1}));
    }
    EXPECT_GT(*sizes_in(plan, &Shape::l).rbegin(), 65535);
  }
}

TEST(Plan, TriesManyRowsThatAreAlsoLong) {
  const auto is_both = [](const Recipe& recipe) { return recipe.shape.m >= 192 && recipe.shape.k >= 17408; };
  for (const Effort& effort : {kEmulatedDevice.effort, kCpuDevice.effort})
    EXPECT_TRUE(std::ranges::any_of(make_plan({}, effort, 1), is_both));
}

TEST(Plan, LeavesNoScaleByteToChance) {
  for (const char* text : {"signed_scales = true", "signed_scales = true\nnan_scales = true",
                           "signed_scales = true\nmax_scale = 240\nk_multiple = 256"}) {
    const Contract contract = parse_contract(text, "test");
    for (const Effort& effort : {kEmulatedDevice.effort, kCpuDevice.effort}) {
      Coverage coverage;
      for (const Recipe& recipe : make_plan(contract, effort, 1)) {
        if (recipe.values.seed >= kSignedScaleCycle + kScaleCycleLength || recipe.shape.outputs() > 1) continue;
        const Call call = make_call(recipe, contract);
        coverage.add(call, allowances_for(call.problem, contract.rounding()));
      }
      const std::size_t allowed = 2 * (std::size_t{contract.largest_scale(kE4m3)} + (contract.nan_scales ? 2 : 1));
      EXPECT_EQ(coverage.sfa_bytes.count(), allowed) << text;
      EXPECT_EQ(coverage.sfb_bytes.count(), allowed) << text;
    }
  }
}

TEST(Plan, TurnsTheWholeScaleCycleInEachLayout) {
  for (const DeviceKind device : {DeviceKind::kCpu, DeviceKind::kCuda}) {
    std::set<std::pair<Tiling, std::uint64_t>> turns;
    for (const Recipe& recipe : plan_for({.device = device})) {
      const bool is_turn = recipe.values.pattern == Pattern::kScaleCycle && recipe.values.seed < kScaleCycleLength;
      if (is_turn && recipe.shape == Shape{128, 64, 4})
        turns.emplace(recipe.placement[Role::kSfb].tiling, recipe.values.seed);
    }
    EXPECT_EQ(turns.size(), 3 * kScaleCycleLength);
  }
}

TEST(Plan, TriesListedShapesAndANeighbourAlongEachAxis) {
  const Contract contract = contest_contract();
  std::set<Shape> shapes;
  for (const Recipe& recipe : plan_for(contract)) shapes.insert(recipe.shape);
  for (const auto& [m, k, l, tokens] : contract.shapes) {
    EXPECT_THAT(shapes, ::testing::IsSupersetOf(
                            {Shape{m, k, l}, Shape{m + 128, k, l}, Shape{m, k + 64, l}, Shape{m, k, l + 1}}));
  }
}

TEST(Plan, GivesEvenALargeShapeNewContentsAtTheSameAddresses) {
  Contract contract = contest_contract();
  const Shape shape{2048, 1024, 2};
  contract.shapes = {shape};
  const Effort scant{1 << 10, 10, 1 << 10, 1, false};
  for (const std::vector<Recipe>& plan : {make_plan(contract, scant, 1), make_plan_for({shape}, contract, scant, 1)}) {
    const auto recipe = std::ranges::find(plan, shape, &Recipe::shape);
    ASSERT_NE(recipe, plan.end());
    const std::vector<Call> calls = make_cases(*recipe, contract).front().calls;
    ASSERT_EQ(calls.size(), 2U);
    EXPECT_TRUE(calls[0].placement == calls[1].placement);
    for (const Role role : kInputRoles)
      EXPECT_TRUE(matrix_of(calls[0].problem, role) != matrix_of(calls[1].problem, role)) << name_of(role);
  }
}

TEST(Plan, GivesEachTensorAloneTheLeastAlignment) {
  const Contract contract{.k_multiple = 256, .alignment = 16, .layouts = {LayoutKind::kDense}};
  const std::vector<Recipe> usual = make_plan(contract, kEmulatedDevice.effort, 1);
  const std::vector<Recipe> named = make_plan_for({{8, 512, 1}}, contract, kEmulatedDevice.effort, 1);
  for (const std::vector<Recipe>* plan : {&usual, &named}) {
    std::set<Role> alone;
    for (const Recipe& recipe : *plan) {
      const auto is_least = [&recipe](Role role) {
        return recipe.placement[role].guard == Guard::kNone && recipe.placement[role].alignment == 16;
      };
      if (std::ranges::count_if(kRoles, is_least) == 1) alone.insert(*std::ranges::find_if(kRoles, is_least));
    }
    EXPECT_EQ(alone.size(), kRoles.size());
  }
}

TEST(Plan, SharesItsBuildsAmongConfigurations) {
  const auto builds_of = [](std::int64_t configurations, const std::vector<Shape>& given) {
    const TuningPlan plan = plan_tunings(configurations, 24, Contract{}, given, 1);
    std::set<std::pair<std::int64_t, Shape>> builds;
    std::set<std::int64_t> tunings;
    for (const Recipe& recipe : plan.recipes) {
      builds.emplace(recipe.placement.tuning, recipe.shape);
      tunings.insert(recipe.placement.tuning);
    }
    return std::tuple(builds.size(), tunings.size(), *tunings.rbegin(), plan.is_whole);
  };
  EXPECT_EQ(builds_of(9, {}), std::tuple(24, 8, 8, true));
  EXPECT_EQ(builds_of(22, {}), std::tuple(24, 21, 21, false));
  EXPECT_EQ(builds_of(241, {}), std::tuple(24, 24, 231, false));
  EXPECT_EQ(builds_of(241, {{8, 64, 1}}), std::tuple(240, 240, 240, true));
}

TEST(Plan, FollowsTheSeed) {
  const Contract contract{.device = DeviceKind::kCpu};
  const auto sample = [&contract](std::uint64_t seed) {
    return make_cases(plan_for(contract, seed).at(5000), contract);
  };
  EXPECT_TRUE(sample(7) == sample(7));
  EXPECT_FALSE(sample(7) == sample(8));
}

// The share of the recipes that has each value of each setting.
std::map<std::string, double> mixture_of(const std::vector<Recipe>& recipes) {
  std::map<std::string, double> shares;
  const auto count = [&](const std::string& setting, auto value) {
    shares[setting + " " + std::to_string(static_cast<int>(value))] += 1.0 / static_cast<double>(recipes.size());
  };
  for (const Recipe& recipe : recipes) {
    const Placement& placement = recipe.placement;
    count("pattern", recipe.values.pattern);
    count(recipe.values.pattern == Pattern::kComb ? "comb's alpha" : "alpha", recipe.values.alpha);
    count("output", recipe.values.output);
    count("launch", recipe.launch);
    count("tilings alike", placement[Role::kSfa].tiling == placement[Role::kSfb].tiling);
    count("poisons alike", placement[Role::kA].poison == placement[Role::kB].poison);
    count("seed's top bit", recipe.values.seed >> 63);
    for (const Role role : kRoles) {
      const std::string name(name_of(role));
      count(name + " tiling", placement[role].tiling);
      count(name + " guard", placement[role].guard);
      count(name + " poison", placement[role].poison);
      count(name + " alignment", placement[role].alignment);
      count(name + " layout", layout_kinds(placement[role]).front());
    }
  }
  return shares;
}

TEST(RandomSuite, HasTheMixtureOfTheOtherSuitesDraws) {
  const Contract contract;
  const std::vector<Recipe> generated = random_recipes(contract, 20'000, 1 << 16, 1);
  RecipeDrawer drawer(contract, 1);
  std::vector<Recipe> drawn = generated;
  for (Recipe& recipe : drawn) {
    const Pattern pattern = drawer.any_pattern();
    recipe = drawer.draw(recipe.shape, pattern, drawer.any_style());
  }
  std::map<std::string, double> shares = mixture_of(generated);
  for (const auto& [value, share] : mixture_of(drawn)) EXPECT_NEAR(shares[value], share, 0.02) << value;
}

TEST(RandomSuite, RepeatsEachShapeWithOtherSettings) {
  const std::vector<Recipe> recipes = random_recipes({}, 300, 1 << 12, 1, 3);
  ASSERT_EQ(recipes.size(), 300U);
  std::set<std::uint64_t> seeds;
  for (std::size_t i = 0; i < recipes.size(); ++i) {
    EXPECT_EQ(recipes[i].shape, recipes[i / 3 * 3].shape);
    EXPECT_LE(recipes[i].shape.elements(), 1 << 12);
    seeds.insert(recipes[i].values.seed);
  }
  EXPECT_EQ(seeds.size(), recipes.size());
  EXPECT_GT(sizes_in(recipes, &Shape::k).size(), 30U);
}

TEST(Values, MostRowsAreExactEvenForFp16AtAnyK) {
  for (const Accumulator accumulator : {Accumulator::kFp16, Accumulator::kFp32}) {
    for (const Pattern pattern :
         {Pattern::kDense, Pattern::kComb, Pattern::kOneHot, Pattern::kOneHotVector, Pattern::kCancel}) {
      for (const std::int64_t k : {1, 64, 333, 7168, 65536}) {
        std::int64_t exact = 0;
        for (std::uint64_t seed = 0; seed < 8; ++seed) {
          const Problem problem =
              make_problem({16, k, 1}, {pattern, AlphaKind::kOne, OutputType::kF16, seed}, {.accumulate = accumulator});
          for (const Allowance& allowance : allowances_for(problem, {accumulator})) {
            exact += allowance.evidence == Evidence::kExact && std::isfinite(allowance.low) ? 1 : 0;
          }
        }
        EXPECT_GE(exact, 96) << name_of(accumulator) << " pattern " << static_cast<int>(pattern) << " K " << k;
      }
    }
  }
}

TEST(Values, TheCombTouchesEveryColumn) {
  const Problem problem = make_problem({128, 16384, 1}, {Pattern::kComb}, contest_contract());
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    bool touched = false;
    for (std::int64_t i = 0; i < problem.shape.m; ++i)
      touched |= kE2m1.units(ConstCodeRow(kE2m1, problem.a.values.row(i, 0))[j]) != 0;
    ASSERT_TRUE(touched && kE2m1.units(ConstCodeRow(kE2m1, problem.b.values.row(0, 0))[j]) != 0) << j;
  }
}

TEST(Values, TheScaleCyclePutsEveryByteInEverySlotOfATile) {
  std::set<std::array<std::int64_t, 3>> in_sfa;
  std::set<std::array<std::int64_t, 2>> in_sfb;
  for (std::uint64_t seed = 0; seed < kScaleCycleLength; ++seed) {
    const Problem problem = make_problem({128, 64, 4}, {.pattern = Pattern::kScaleCycle, .seed = seed}, {});
    for (std::int64_t output = 0; output < problem.shape.outputs(); ++output) {
      const std::int64_t i = output % 128;
      const std::int64_t n = output / 128;
      const std::int64_t block = live_columns(problem, {i, 0, n}).front() / kNvfp4.block_size;
      in_sfa.insert({i, block, problem.a.scales.row(i, n)[block]});
      in_sfb.insert({block, problem.b.scales.row(0, n)[block]});
    }
  }
  EXPECT_EQ(in_sfa.size(), 512U * 127);
  EXPECT_EQ(in_sfb.size(), 4U * 127);
}

TEST(Relations, SymmetriesKeepOrNegateTheAnswers) {
  const Contract contract;
  RecipeDrawer drawer(contract, 5);
  Recipe recipe = drawer.draw({9, 100, 3}, Pattern::kTame, PlacementStyle::kUsual);
  recipe.relation = Relation::kSymmetries;
  const auto sizes = [](const Case& made) {
    const Problem& problem = made.calls.front().problem;
    std::multiset<double> answers;
    for (const OutputBits bits : plain_gemv(view_of(problem))) answers.insert(std::abs(decode(bits, problem.output)));
    return answers;
  };
  const std::vector<Case> cases = make_cases(recipe, contract);
  ASSERT_EQ(std::ssize(cases), calls_in(Relation::kSymmetries));
  for (std::size_t i = 1; i < cases.size(); ++i) {
    EXPECT_FALSE(cases[i] == cases[0]);
    EXPECT_EQ(sizes(cases[i]), sizes(cases[0]));
  }
}

}  // namespace
}  // namespace fp4check
