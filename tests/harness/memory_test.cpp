// Images of calls, and the worker that runs them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "properties/cases/plan.hpp"
#include "tests/support/kernels.hpp"

namespace fp4check {
namespace {

Call random_call(std::uint64_t seed, const Contract& contract) {
  RecipeDrawer drawer(contract, seed);
  Rng& rng = drawer.rng();
  const Shape shape{rng.between(1, 140), rng.between(1, 150), rng.between(1, 4)};
  return make_call(drawer.draw(shape, Pattern::kRandom, rng.one_in(4) ? PlacementStyle::kFar : PlacementStyle::kAllOdd),
                   contract);
}

RC_GTEST_PROP(Image, HoldsTheProblemInEveryPlacement, (std::uint64_t seed, bool tall_b)) {
  const Call call = random_call(seed, {.b_rows = tall_b ? 128 : 1});
  const Image image = make_image(call, kNativeConvention);
  const auto view = [&image](Role role) {
    return TensorView{image.bytes.data() + image[role].origin, image[role].stored};
  };
  const GemvView placed{image.shape,      view(Role::kA), view(Role::kB), view(Role::kSfa),
                        view(Role::kSfb), image.alpha,    image.output};
  RC_ASSERT(plain_gemv(placed) == plain_gemv(view_of(call.problem)));
}

RC_GTEST_PROP(Image, KeepsTheContractsAlignmentInEveryStrideThatIsNotDense, (std::uint64_t seed)) {
  const Image image = make_image(
      random_call(seed, {.alignment = 64, .layouts = {LayoutKind::kDense, LayoutKind::kPadded}}), kNativeConvention);
  for (const TensorImage& tensor : image.tensors) {
    const auto& [tiling, row, column, batch] = tensor.layout;
    RC_ASSERT(tensor.alignment % 64 == 0);
    if (tiling != Tiling::kLinear) continue;
    RC_ASSERT(row == column * tensor.extents.columns || row % 64 == 0);
    RC_ASSERT(batch == row * tensor.extents.rows || batch % 64 == 0);
  }
}

TEST(Image, GivesAContestKernelBothScaleLayoutsWithZeroPadding) {
  Call call{make_problem({130, 80, 2}, {Pattern::kOneHot}, {}), plain_placement(contest_contract())};
  const Image image = make_image(call, kContestConvention);
  const TensorImage& tiles = image[Role::kSfaTiles];
  EXPECT_EQ(tiles.layout, dense_layout(Tiling::k128x4, 130, 5));
  EXPECT_EQ(image.bytes[tiles.position_of(129, 4, 1)], call.problem.a.scales.row(129, 1)[4]);
  EXPECT_EQ(std::count(&image.bytes[tiles.origin], &image.bytes[tiles.origin + tiles.size], 0),
            tiles.size - std::int64_t{130} * 5 * 2);
  EXPECT_EQ(image[Role::kB].extents.rows, 128);
}

TEST(Image, HasDecoysThatAreInsideTheContract) {
  for (const char* keys : {"", "min_scale = 0.5\nscale_exponents = [0, 3]"}) {
    for (const Formats& pair : all_pairs()) {
      const Contract contract = parse_contract(keys, "test").for_pair(pair);
      const Image image =
          make_image({Problem({1, 32, 1}, pair), plain_placement(contract)}, kNativeConvention, contract);
      for (const Role role : scale_roles(pair))
        EXPECT_TRUE(contract.allows_scale(type_of(role, pair), image[role].decoy.value())) << keys;
      EXPECT_FALSE(image[Role::kAlpha].decoy);
    }
  }
}

TEST(Image, ReportsTheFirstWriteBesideTheOutputs) {
  Call call{Problem({3, 16, 1}), plain_placement({})};
  call.placement[Role::kC].step = 2;
  Image image = make_image(call, kNativeConvention);
  Observation observation;
  read_outputs(image, image.bytes_of(Role::kC), observation);
  EXPECT_FALSE(observation.stray_write);
  EXPECT_THAT(observation.outputs, ::testing::Each(output_poison(Poison::kNan, OutputType::kF16)));
  image.bytes[image[Role::kC].origin + 6] ^= 1;
  read_outputs(image, image.bytes_of(Role::kC), observation);
  EXPECT_EQ(observation.stray_write.value().offset, 6);
}

Observation call_with(testing::LoadedKernel& kernel, const Shape& shape, Guard guard = Guard::kNone) {
  Call call{Problem(shape), plain_placement(kernel.judge().contract())};
  call.placement[Role::kA].guard = guard;
  call.placement[Role::kA].alignment = 1;
  return kernel.runner().call(make_image(call, kNativeConvention));
}

TEST(Runner, AGuardCatchesOneByteAndTheNextCallRuns) {
  testing::LoadedKernel kernel("a_over_read_by_a_byte");
  const Observation crashed = call_with(kernel, {3, 10, 1}, Guard::kAfter);
  EXPECT_EQ(crashed.ending, Ending::kCrashed);
  EXPECT_EQ(crashed.fault.value().role, Role::kA);
  EXPECT_EQ(crashed.fault.value().offset, 15);
  EXPECT_FALSE(crashed.fault_is_write);
  EXPECT_EQ(call_with(kernel, {3, 10, 1}, Guard::kBefore).ending, Ending::kReturned);
}

TEST(Runner, AHangEndsAndTheNextCallRuns) {
  testing::LoadedKernel kernel("hang_on_nine_tiles", {.timeout = 1});
  EXPECT_EQ(call_with(kernel, {1, 1025, 1}).ending, Ending::kHung);
  EXPECT_EQ(call_with(kernel, {1, 1024, 1}).ending, Ending::kReturned);
}

}  // namespace
}  // namespace fp4check
