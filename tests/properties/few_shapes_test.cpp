// The plan for a kernel that compiles for each shape.
#include "properties/cases/few_shapes.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "harness/contract/breaches.hpp"

namespace fp4check {
namespace {

std::vector<Recipe> few_shapes_plan(const Contract& contract) {
  return make_plan_on_few_shapes(contract, *kGpuDevice.python_effort, 1, false);
}

std::set<std::pair<Shape, Formats>> set_ups_in(const std::vector<Recipe>& plan) {
  std::set<std::pair<Shape, Formats>> set_ups;
  for (const Recipe& recipe : plan) set_ups.emplace(recipe.shape, *recipe.values.formats);
  return set_ups;
}

TEST(FewShapes, GiveEachPairEveryPatternLayoutAndLaunchInsideTheContract) {
  const Contract contract{
      .k_multiple = 32, .operands = {{&kNvfp4, &kF16Values}, {&kMxfp4, &kMxfp8}, {&kMxfp4, &kBf16Values}}, .max_n = 16};
  const std::vector<Recipe> plan = few_shapes_plan(contract);
  EXPECT_EQ(set_ups_in(plan).size(), 16U);
  for (const Formats& pair : contract.operands) {
    std::set<Pattern> patterns;
    std::set<LayoutKind> layouts;
    std::set<Tiling> tilings;
    std::set<Launch> launches;
    std::set<std::int64_t> tokens;
    for (const Recipe& recipe : plan) {
      if (recipe.values.formats != pair) continue;
      EXPECT_TRUE(contract.allows(recipe.shape)) << to_string(recipe.shape);
      EXPECT_NE(recipe.relation, Relation::kAfterAnother);  // It would draw a shape of its own.
      patterns.insert(recipe.values.pattern);
      for (const LayoutKind kind : layout_kinds(recipe.placement[Role::kA])) layouts.insert(kind);
      tilings.insert(recipe.placement[Role::kSfa].tiling);
      launches.insert(recipe.launch);
      tokens.insert(recipe.shape.n);
    }
    for (const Pattern pattern : patterns_for(pair)) EXPECT_TRUE(patterns.contains(pattern)) << row_of(pattern).name;
    EXPECT_EQ(layouts.size() + tilings.size() + launches.size(), 4U + 3U + 4U) << to_string(pair);
    EXPECT_TRUE(tokens.contains(1) && *tokens.rbegin() > 8) << to_string(pair);
  }
}

TEST(FewShapes, HaveLongAlignedRowsThatTheEmulatorCanAfford) {
  for (const std::size_t pairs : {1, 2, 4}) {
    Contract contract{.operands = all_pairs(), .max_n = 16};
    contract.operands.resize(pairs);
    std::set<std::int64_t> lengths;
    for (const auto& [shape, pair] : set_ups_in(few_shapes_plan(contract))) {
      if (shape.terms() <= 1 << 20) lengths.insert(shape.k);
    }
    EXPECT_TRUE(lengths.contains(4096) && lengths.contains(2880)) << pairs;
  }
}

TEST(FewShapes, IncludeTheListedOnesAndGiveEveryPairTwo) {
  const Contract contest = contest_contract();
  const auto set_ups = set_ups_in(few_shapes_plan(contest));
  for (const Shape& shape : contest.shapes) EXPECT_TRUE(set_ups.contains({shape, Formats()})) << to_string(shape);
  EXPECT_LE(set_ups.size(), contest.shapes.size() + 5);

  std::map<Formats, int> counts;
  for (const auto& [shape, pair] : set_ups_in(few_shapes_plan({.operands = all_pairs(), .max_n = 4}))) ++counts[pair];
  for (const Formats& pair : all_pairs()) EXPECT_EQ(counts[pair], 2) << to_string(pair);
}

}  // namespace
}  // namespace fp4check
