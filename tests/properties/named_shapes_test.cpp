#include "properties/cases/named_shapes.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "harness/contract/breaches.hpp"

namespace fp4check {
namespace {

std::string kind_of_alpha(float alpha) {
  if (alpha == 0 || alpha == 1) return alpha == 0 ? "zero" : "one";
  if (std::abs(alpha) < 0x1p-16) return "extreme";
  if (alpha < 0) return "negative";
  return std::exp2(std::ilogb(alpha)) == alpha ? "power of two" : "any";
}

// As the kernel would see them: a layout counts only if it changes the strides.
std::vector<std::string> settings_of(const Recipe& recipe) {
  const std::string alpha = kind_of_alpha(recipe.alpha.value_or(1));
  std::vector<std::string> settings{"alpha " + alpha};
  if (alpha == "zero" || alpha == "extreme") return settings;
  settings.emplace_back(name_of(recipe.values.output));
  for (const Role role : kRoles) {
    const TensorPlacement& tensor = recipe.placement[role];
    const Extents extents = extents_of(role, recipe.shape, recipe.values.output, {}, Formats());
    const bool is_dense = layout_of(tensor, extents) == layout_of({}, extents);
    const std::string_view layout = name_of(is_dense ? LayoutKind::kDense : layout_kinds(tensor).front());
    settings.push_back(std::string(name_of(role)) + " " +
                       std::string(tensor.tiling == Tiling::kLinear ? layout : name_of(tensor.tiling)));
  }
  return settings;
}

std::vector<Recipe> named_in(std::vector<Recipe> plan) {
  std::erase_if(plan, [](const Recipe& recipe) { return !recipe.is_named; });
  return plan;
}

TEST(NamedShapes, EvenALargeOneMeetsEachSettingInTheFewestCalls) {
  const Contract contract{.shapes = {{7168, 16384, 2}}};
  for (const Effort& effort : {kEmulatedDevice.effort, under_sanitizer(kGpuDevice).effort, kCpuDevice.effort}) {
    for (const std::vector<Recipe>& plan :
         {named_in(make_plan(contract, effort, 1)), named_in(make_plan_for(contract.shapes, {}, effort, 1))}) {
      std::set<std::string> met;
      for (const Recipe& recipe : plan) {
        EXPECT_EQ(recipe.shape, contract.shapes.front());
        for (const std::string& setting : settings_of(recipe)) met.insert(setting);
      }
      // Four layouts on five tensors, two more tilings on two, three outputs and six kinds of alpha.
      EXPECT_EQ(met.size(), 4U * 5 + 2 * 2 + 3 + 6) << ::testing::PrintToString(met);
      EXPECT_EQ(plan.size(), 6U + 2 + 1);  // Two alphas and the least alignment have calls of their own.
    }
  }
}

TEST(NamedShapes, ACheapOneMeetsEachPairOfSettings) {
  std::set<std::pair<std::string, std::string>> met;
  const std::vector<Recipe> plan = named_in(make_plan({.shapes = {{48, 512, 3}}}, kEmulatedDevice.effort, 1));
  for (const Recipe& recipe : plan) {
    const std::vector<std::string> settings = settings_of(recipe);
    for (std::size_t i = 0; i < settings.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) met.emplace(settings[i], settings[j]);
    }
  }
  std::size_t pairs = 0;
  std::size_t values_before = 0;
  for (const std::size_t values : {4, 3, 4, 4, 6, 6, 4}) {  // Of alpha, the output and the five tensors.
    pairs += values * values_before;
    values_before += values;
  }
  EXPECT_EQ(met.size(), pairs);
  EXPECT_LT(plan.size(), 60U);
}

TEST(NamedShapes, EachCallIsInsideTheContractAndIsEvidence) {
  const std::vector<Shape> shapes{{1, 1, 1}, {1, 16384, 1}, {2, 40000, 7}, {15, 48, 2}, {16, 7168, 1}, {130, 80, 3}};
  for (const char* text : {"", "accumulate = 'fp16'", "accumulate = 'exact'\noutputs = ['f16']\nsigned_scales = true",
                           "accumulate = 'fp16'\nmax_scale = 1\nlayouts = ['padded', 'permuted']\nalignment = 64",
                           "layouts = ['strided']\nscale_layouts = ['8x4', '128x4']\nalignment = 16"}) {
    const Contract contract = parse_contract(text, "test");
    for (const Recipe& recipe : plan_named_shapes(shapes, contract, kEmulatedDevice.effort, 1)) {
      const Call call = make_call(recipe, contract);
      EXPECT_THAT(breaches(call, contract), ::testing::IsEmpty()) << text;
      const auto is_evidence = [](const Allowance& allowance) { return allowance.evidence != Evidence::kNone; };
      EXPECT_TRUE(std::ranges::any_of(allowances_for(call.problem, contract.rounding()), is_evidence))
          << text << ", " << to_string(recipe.shape) << ", alpha " << call.problem.alpha;
    }
  }
}

TEST(NamedShapes, EachOfTheContestsMeetsItsValues) {
  const Contract contract = contest_contract();
  std::set<Shape> met;
  for (const Recipe& recipe : named_in(make_plan(contract, kEmulatedDevice.effort, 1))) {
    if (recipe.values.pattern == Pattern::kContest) met.insert(recipe.shape);
  }
  EXPECT_THAT(met, ::testing::UnorderedElementsAreArray(contract.shapes));
}

TEST(NamedShapes, ARefilledCallMayStandForANamedOne) {
  const Contract contract = contest_contract();
  std::vector<Tiling> tilings;
  for (const Recipe& recipe : make_plan(contract, kCpuDevice.effort, 1)) {
    if (recipe.shape != Shape{4096, 7168, 8}) continue;
    EXPECT_TRUE(recipe.is_named);
    tilings.push_back(recipe.placement[Role::kSfa].tiling);
  }
  EXPECT_THAT(tilings, ::testing::UnorderedElementsAreArray(contract.scale_layouts));
}

}  // namespace
}  // namespace fp4check
