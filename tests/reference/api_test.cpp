// The parts of <fp4check/reference.h> that the Python package never reaches. tests/python covers the rest.
#include <gmock/gmock.h>

#include <array>
#include <functional>

#include "fp4check/reference.h"

namespace {

// Two rows of 32 ones, times a vector of ones under the scales 1 and 2. The matrix's scales are in an 8x4 tile.
struct SmallGemv {
  std::vector<std::uint8_t> ones = std::vector<std::uint8_t>(16, 0x22);
  std::array<std::uint8_t, 32> sfa{0x38, 0x38, 0x7F, 0x7F, 0x40, 0x48};
  std::array<std::uint8_t, 2> sfb{0x38, 0x40};
  std::array<float, 3> c{-1, -1, -1};
  fp4check_gemv_args args{.size = sizeof args,
                          .m = 2,
                          .k = 32,
                          .l = 1,
                          .a = {ones.data(), FP4CHECK_E2M1X2, FP4CHECK_LINEAR, 0, 1, 0},
                          .b = {ones.data(), FP4CHECK_E2M1X2, FP4CHECK_LINEAR, 0, 1, 0},
                          .sfa = {sfa.data(), FP4CHECK_E4M3, FP4CHECK_SWIZZLE_8X4, 0, 0, 0},
                          .sfb = {sfb.data(), FP4CHECK_E4M3, FP4CHECK_LINEAR, 0, 1, 0},
                          .c = {c.data(), FP4CHECK_F32, FP4CHECK_LINEAR, 2 * sizeof(float), 0, 0},
                          .alpha = 0.5F};
};

TEST(ReferenceApi, ReadsSwizzledScalesAndWritesStridedOutputs) {
  SmallGemv gemv;
  ASSERT_EQ(fp4check_reference_gemv(&gemv.args), FP4CHECK_OK);
  EXPECT_THAT(gemv.c, testing::ElementsAre(8 * (1 + 2), -1, 8 * (2 + 4 * 2)));
}

TEST(ReferenceApi, ReadsNothingPastTheStructOfTheFirstRelease) {
  SmallGemv gemv;
  gemv.args.size = offsetof(fp4check_gemv_args, n);
  gemv.args.n = -1;
  ASSERT_EQ(fp4check_reference_gemv(&gemv.args), FP4CHECK_OK);
  EXPECT_THAT(gemv.c, testing::ElementsAre(8 * (1 + 2), -1, 8 * (2 + 4 * 2)));
}

TEST(ReferenceApi, PutsEachTokenInAColumnOfC) {
  SmallGemv gemv;
  std::vector<float> tokens(64, 1);
  std::fill_n(&tokens[32], 32, -0.25F);
  gemv.args.m = 1;
  gemv.args.n = 2;
  gemv.args.b = {tokens.data(), FP4CHECK_F32, FP4CHECK_LINEAR, 32 * sizeof(float), sizeof(float), 0};
  gemv.args.sfb = {};
  gemv.args.c.col_stride = 2 * sizeof(float);
  ASSERT_EQ(fp4check_reference_gemv(&gemv.args), FP4CHECK_OK);
  EXPECT_THAT(gemv.c, testing::ElementsAre(16, -1, -4));
}

TEST(ReferenceApi, ARefusalNamesItsCauseAndWritesNothing) {
  using Args = fp4check_gemv_args;
  const std::vector<std::pair<std::function<void(Args&)>, const char*>> faults{
      {[](Args& args) { args.size = 0; }, "set it to sizeof"},
      {[](Args& args) { args.m = args.l = std::int64_t{1} << 40; }, "at most 2^48"},
      {[](Args& args) { args.b.data = nullptr; }, "b is a null pointer"},
      {[](Args& args) { args.a.layout = FP4CHECK_SWIZZLE_8X4; }, "a cannot have the layout 2"},
      {[](Args& args) { args.sfb.layout = 3; }, "sfb cannot have the layout 3"},
      {[](Args& args) { args.sfa.type = FP4CHECK_F16; }, "where sfa has the type 2; give FP4CHECK_E2M1X2 with"},
      {[](Args& args) { args.b.type = FP4CHECK_BF16; }, "sfb.data must be null"},
      {[](Args& args) { args.a.type = FP4CHECK_BF16; }, "a cannot have the type 3"},
      {[](Args& args) { args.n = -1; }, "must each be at least 1"},
      {[](Args& args) { args.c.type = FP4CHECK_E4M3; }, "c cannot have the type 1"},
      {[](Args& args) { args.c.row_stride = -4; }, "c has a negative stride"}};
  for (const auto& [spoil, message] : faults) {
    SmallGemv gemv;
    spoil(gemv.args);
    EXPECT_EQ(fp4check_reference_gemv(&gemv.args), FP4CHECK_REFUSED) << message;
    EXPECT_THAT(fp4check_last_error(), testing::HasSubstr(message));
    EXPECT_THAT(gemv.c, testing::Each(-1));
  }
  EXPECT_EQ(fp4check_reference_gemv(nullptr), FP4CHECK_REFUSED);
}

TEST(ReferenceApi, TheMxQuantiserRefusesOtherTypesAndRecipes) {
  const float element = 7;
  std::uint8_t value = 0, scale = 0;
  EXPECT_EQ(fp4check_quantise_mx(&element, 1, 1, 1, FP4CHECK_F16, FP4CHECK_MX_FLOOR, &value, &scale), FP4CHECK_REFUSED);
  EXPECT_THAT(fp4check_last_error(), testing::HasSubstr("cannot have the type 2"));
  EXPECT_EQ(fp4check_quantise_mx(&element, 1, 1, 1, FP4CHECK_E4M3, 4, &value, &scale), FP4CHECK_REFUSED);
  EXPECT_THAT(fp4check_last_error(), testing::HasSubstr("4 is no recipe"));
  EXPECT_EQ(fp4check_quantise_mx(&element, 1, 1, 1, FP4CHECK_E2M1X2, FP4CHECK_MX_RCEIL, &value, &scale), FP4CHECK_OK);
  EXPECT_EQ(std::pair(+value, +scale), std::pair(6, 128));  // 4 * 2
}

}  // namespace
