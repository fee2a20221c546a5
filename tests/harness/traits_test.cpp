// The tables of layout traits and of conventions, against what reads them.
#include <gmock/gmock.h>

#include "harness/contract/breaches.hpp"
#include "harness/contract/convention.hpp"
#include "harness/stored_json.hpp"
#include "properties/cases/plan.hpp"
#include "properties/shrinking/features.hpp"

namespace fp4check {
namespace {

Call call_with_every_trait() {
  Call call{Problem({.m = 3, .k = 32, .l = 2}), plain_placement({})};
  TensorPlacement& a = call.placement[Role::kA];
  a.order = {Axis::kRow, Axis::kBatch, Axis::kColumn};
  a.step = 3;
  a.row_gap = 5;
  a.batch_gap = 7;
  a.broadcast = true;
  a.far_axis = Axis::kRow;
  a.far_bits = 31;
  return call;
}

TEST(LayoutTraits, AreStoredAndReadBack) {
  const Call call = call_with_every_trait();
  const stored::Json json = stored::settings_json(call);
  EXPECT_TRUE(stored::read_settings(json).placement == call.placement);
  EXPECT_EQ(json["placement"]["a"]["order"].dump(), R"(["row","batch","column"])");
  EXPECT_EQ(json["placement"]["a"]["far_axis"].dump(), R"("row")");
  EXPECT_EQ(json["placement"]["b"].at("far_axis").dump(), "null");
}

TEST(LayoutTraits, AreRefusedWhenMissingOrOutOfRange) {
  const stored::Json sound = stored::settings_json(call_with_every_trait());
  for (const char* field : {"order", "step", "row_gap", "batch_gap", "broadcast", "far_axis"}) {
    stored::Json json = sound;
    json["placement"]["a"].erase(field);
    EXPECT_THROW((void)stored::read_settings(json), stored::Json::exception) << field;
  }
  for (const char* edit : {R"({"step": 0})", R"({"step": 4097})", R"({"row_gap": -1})", R"({"batch_gap": 1.5})",
                           R"({"far_axis": "up"})", R"({"order": ["row", "row", "batch"]})"}) {
    stored::Json json = sound;
    json["placement"]["a"].update(stored::Json::parse(edit));
    EXPECT_THROW((void)stored::read_settings(json), stored::Malformed) << edit;
  }
}

TEST(LayoutTraits, AreEachNamedAndTakenAwayByOneFeature) {
  Call call = call_with_every_trait();
  EXPECT_THAT(layout_kinds(call.placement[Role::kA]),
              ::testing::ElementsAre(LayoutKind::kPadded, LayoutKind::kPermuted, LayoutKind::kStrided));
  std::vector<std::string> removed;
  for (const Feature& feature : all_features({})) {
    if (!feature.condition || !feature.holds(call)) continue;
    feature.remove(call);
    removed.push_back(
        fmt::format("{}: {}", stored::spell(feature.condition->kind, kConditionKinds), describe(*feature.condition)));
  }
  EXPECT_THAT(removed,
              ::testing::ElementsAre("broadcast: a is broadcast over batches", "huge_stride: a has a huge stride",
                                     "step: a has a step between columns", "permuted: a's axes are permuted",
                                     "padded_rows: a's rows are padded", "padded_batches: a's batches are padded"));
  EXPECT_THAT(layout_kinds(call.placement[Role::kA]), ::testing::ElementsAre(LayoutKind::kDense));
}

TEST(Convention, CanExpressJustTheCallsOfItsPartOfAContract) {
  const Contract whole;
  RecipeDrawer drawer(whole, 1);
  int expressible = 0;
  for (int k = 1; k <= 400; ++k) {
    const Call call = make_call(drawer.draw({2, k, 1}, Pattern::kComb, PlacementStyle::kUsual), whole);
    EXPECT_TRUE(kNativeConvention.can_express(call));
    const bool is_inside = breaches(call, kContestConvention.expressible_part(whole)).empty();
    EXPECT_EQ(kContestConvention.can_express(call), is_inside) << k;
    expressible += is_inside ? 1 : 0;
  }
  EXPECT_GT(expressible, 0);
  EXPECT_TRUE(kNativeConvention.expressible_part(whole) == whole);
}

}  // namespace
}  // namespace fp4check
