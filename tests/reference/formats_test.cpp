// Encodings, rounding, scale layouts and the quantiser.
#include "reference/formats/outputs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <set>

#include "reference/layout.hpp"
#include "reference/quantiser.hpp"
#include "tests/reference/support.hpp"

namespace fp4check {
namespace {

using enum OutputType;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr std::int64_t kOne = std::int64_t{1} << 20;

OutputBits round_units(std::int64_t sum, float alpha, OutputType type) {
  return round_sum_to_output({sum, -20}, alpha, type);
}

TEST(E2m1, DecodesAndEncodesEveryCode) {
  constexpr std::array kValues{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  for (std::uint8_t code = 0; code < 16; ++code) {
    EXPECT_EQ(std::abs(kE2m1.decode(code)), kValues[code % 8]);
    EXPECT_EQ(std::signbit(kE2m1.decode(code)), code >= 8);
    EXPECT_EQ(kE2m1.encode(static_cast<float>(kE2m1.decode(code))), code);
  }
}

TEST(E2m1, RoundsTiesToEvenAndSaturates) {
  std::vector<double> rounded;
  for (const float x : {0.25F, 0.75F, 1.25F, 1.75F, 2.5F, 3.5F, 5.0F, 7.0F, -kInfinity, kNan}) {
    rounded.push_back(kE2m1.decode(kE2m1.encode(x)));
  }
  EXPECT_THAT(rounded, ElementsAre(0, 1, 1, 2, 2, 4, 4, 6, -6, 6));
  EXPECT_EQ(kE2m1.encode(-0.1F), 8);
}

TEST(E4m3, DecodesAndEncodesEveryCode) {
  for (Code code = 0; code < kE4m3.nan(); ++code) {
    const double value = code < 8 ? code * 0x1p-9 : std::ldexp(1 + code % 8 / 8.0, static_cast<int>(code / 8) - 7);
    EXPECT_EQ(kE4m3.decode(code), value);
    EXPECT_EQ(kE4m3.decode(static_cast<std::uint8_t>(code | 0x80)), -value);
    EXPECT_EQ(kE4m3.encode(static_cast<float>(value)), code);
  }
  EXPECT_TRUE(std::isnan(kE4m3.decode(0x7F)));
  EXPECT_TRUE(std::isnan(kE4m3.decode(0xFF)));
  EXPECT_EQ(kE4m3.encode(465), kE4m3.largest());
  EXPECT_EQ(kE4m3.encode(-kInfinity), 0xFE);
  EXPECT_EQ(kE4m3.encode(kNan), kE4m3.nan());
}

OutputBits sign_bit(OutputType type) { return type == kF32 ? 0x80000000 : 0x8000; }
OutputBits largest_code(OutputType type) { return type == kF16 ? 0x7BFF : type == kBf16 ? 0x7F7F : 0x7F7FFFFF; }

// Halfway to the next code. Past the largest, the spacing stays as it was.
double midpoint_above(OutputBits code, OutputType type) {
  const OutputBits lower = std::min(code, largest_code(type) - 1);
  return decode(code, type) + (decode(lower + 1, type) - decode(lower, type)) / 2;
}

TEST(RoundToOutput, SplitsAtEveryMidpointWithTiesToEven) {
  for (const OutputType type : {kF16, kBf16, kF32}) {
    EXPECT_EQ(decode(largest_code(type), type), format_of(type).max_finite);
    const std::int64_t step = type == kF32 ? 32'767 : 1;
    for (std::int64_t next = largest_code(type); next >= 0; next -= step) {
      const auto code = static_cast<OutputBits>(next);
      const double midpoint = midpoint_above(code, type);
      ASSERT_EQ(round_to_output(decode(code, type), type), code);
      ASSERT_EQ(round_to_output(std::nextafter(midpoint, 0.0), type), code);
      ASSERT_EQ(round_to_output(midpoint, type), code + code % 2);
      ASSERT_EQ(round_to_output(-std::nextafter(midpoint, 1e300), type), (code + 1) | sign_bit(type));
    }
  }
}

TEST(RoundToOutput, HandlesTheEndsOfDouble) {
  for (const OutputType type : {kF16, kBf16, kF32}) {
    EXPECT_EQ(decode(round_to_output(1e308, type), type), kInfinity);
    EXPECT_EQ(decode(round_to_output(-kInfinity, type), type), -kInfinity);
    EXPECT_EQ(round_to_output(-5e-324, type), sign_bit(type));
    EXPECT_EQ(round_to_output(kNan, type), quiet_nan(type));
    EXPECT_TRUE(std::isnan(decode(quiet_nan(type), type)));
  }
}

// Shares no method with the library: a search of the codes, comparing in a float type that holds the product exactly.
OutputBits round_by_search(std::int64_t sum, float alpha, OutputType type) {
#ifdef __SIZEOF_FLOAT128__
  using Quad = __float128;
#else
  using Quad = long double;
  static_assert(std::numeric_limits<Quad>::digits >= 64 + 24);
#endif
  const Quad product = static_cast<Quad>(sum) * alpha / kOne;
  const Quad magnitude = product < 0 ? -product : product;
  OutputBits low = 0;
  for (OutputBits high = largest_code(type) + 1; low < high;) {
    const OutputBits code = low + (high - low) / 2;
    const Quad midpoint = midpoint_above(code, type);
    if (magnitude > midpoint || (magnitude == midpoint && code % 2 == 1)) {
      low = code + 1;
    } else {
      high = code;
    }
  }
  return std::signbit(static_cast<double>(product)) ? low | sign_bit(type) : low;
}

TEST(RoundSum, MatchesASearchInQuadPrecision) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases on every run.
  for (int round = 0; round < 100'000; ++round) {
    // Short significands make ties, and the last term moves just off them.
    const auto head = static_cast<std::int64_t>(random()) >> (1 + random() % 63);
    const auto sum = (head & ~((std::int64_t{1} << random() % 62) - 1)) + static_cast<int>(random() % 3) - 1;
    auto alpha = std::bit_cast<float>(static_cast<std::uint32_t>(random() & (~0U << random() % 24)));
    if (!std::isfinite(alpha)) continue;
    if (round % 2 == 0 && std::isnormal(alpha)) alpha = std::ldexp(alpha, -std::ilogb(alpha) - round % 61);
    for (const OutputType type : {kF16, kBf16, kF32}) {
      ASSERT_EQ(round_units(sum, alpha, type), round_by_search(sum, alpha, type))
          << sum << " * " << std::hexfloat << alpha << " to " << format_of(type).name;
    }
  }
}

TEST(RoundSum, RoundsOnlyOnce) {
  // Through a double, the last bit of each sum would be lost and leave a tie.
  constexpr std::int64_t kTop = std::int64_t{1} << 62;
  EXPECT_EQ(round_units(kTop + (kTop >> 24), 0x1p-42F, kF32), 0x3F800000);
  EXPECT_EQ(round_units(kTop + (kTop >> 24) + 1, 0x1p-42F, kF32), 0x3F800001);
  EXPECT_EQ(round_units(kTop + (kTop >> 11) + 1, 0x1p-42F, kF16), 0x3C01);
  EXPECT_EQ(round_units(kTop + 3 * (kTop >> 8) - 1, 0x1p-42F, kBf16), 0x3F81);
}

TEST(RoundSum, OverflowsAndUnderflowsAtTheEdges) {
  EXPECT_EQ(round_units(65520 * kOne - 1, 1, kF16), 0x7BFF);
  EXPECT_EQ(round_units(65520 * kOne, 1, kF16), 0x7C00);
  EXPECT_EQ(round_units(65520 * kOne, -1, kF16), 0xFC00);
  EXPECT_EQ(round_units(kOne, std::numeric_limits<float>::max(), kF32), 0x7F7FFFFF);
  EXPECT_EQ(round_units(kOne + 1, std::numeric_limits<float>::max(), kF32), 0x7F800000);
  EXPECT_EQ(round_units(std::numeric_limits<std::int64_t>::min(), 0x1p-43F, kF16), 0xBC00);
  EXPECT_EQ(round_units(1, 0x1p-5F, kF16), 0);
  EXPECT_EQ(round_units(3, 0x1p-5F, kF16), 2);
  EXPECT_EQ(round_units(kOne / 2, 0x1p-149F, kF32), 0);
  EXPECT_EQ(round_units(kOne / 2 + 1, 0x1p-149F, kF32), 1);
}

TEST(RoundSum, TreatsZeroAndNonFiniteAlphaAsIeeeDoes) {
  EXPECT_EQ(round_units(0, -1, kF16), 0x8000);
  EXPECT_EQ(round_units(-5, 0, kF16), 0x8000);
  EXPECT_EQ(round_units(-5, -0.0F, kF16), 0);
  EXPECT_EQ(round_units(-1, kInfinity, kBf16), 0xFF80);
  EXPECT_EQ(round_units(0, kInfinity, kF16), 0x7E00);
  EXPECT_EQ(round_units(1, kNan, kF32), 0x7FC00000);
}

TEST(Swizzle, PutsKnownScalesInTheirPlaces) {
  const auto big = [](int row, int column) { return swizzled_offset(Tiling::k128x4, row, column, 8); };
  EXPECT_THAT((std::array{big(0, 3), big(32, 0), big(1, 0), big(127, 3), big(0, 4), big(128, 0), big(200, 5)}),
              ElementsAre(3, 4, 16, 511, 512, 1024, 1673));
  const auto small = [](int row, int column) { return swizzled_offset(Tiling::k8x4, row, column, 8); };
  EXPECT_THAT((std::array{small(1, 0), small(7, 3), small(0, 4), small(8, 0), small(13, 6)}),
              ElementsAre(4, 31, 32, 64, 118));
}

TEST(Swizzle, GivesEveryScaleOfRaggedTilesItsOwnSlot) {
  EXPECT_EQ(swizzled_bytes(Tiling::k128x4, 131, 9), 2 * 3 * 512);
  EXPECT_EQ(swizzled_bytes(Tiling::k8x4, 131, 9), 17 * 3 * 32);
  for (const Tiling tiling : {Tiling::k128x4, Tiling::k8x4}) {
    std::set<std::int64_t> slots;
    for (int i = 0; i < 131 * 9; ++i) slots.insert(swizzled_offset(tiling, i / 9, i % 9, 9));
    EXPECT_EQ(slots.size(), 131 * 9);
    EXPECT_LT(*slots.rbegin(), swizzled_bytes(tiling, 131, 9));
  }
}

TEST(Quantiser, FollowsTheRecipe) {
  std::vector<float> x(51, 0);
  x[0] = 5376, x[1] = -896;     // The global scale is 2, and this block's is 448.
  x[16] = 12.5F, x[17] = 5.1F;  // 12.5 / 12 rounds to a scale of 1. Without that rounding, 5.1 would become 2, not 3.
  x[48] = 0.002F, x[50] = -0.004F;  // Too small for any scale, so it gets the smallest.
  const Quantised result = quantise(x, 1, 51, 1);
  EXPECT_EQ(result.global_scale, 2);
  EXPECT_THAT(result.scales.bytes, ElementsAre(0x7E, 0x38, 0x00, 0x01));
  std::vector<std::uint8_t> expected(26, 0);
  expected[0] = 0xA7, expected[8] = 0x57, expected[24] = 0x01, expected[25] = 0x0A;
  EXPECT_EQ(result.values.bytes, expected);
}

TEST(Quantiser, GivesATensorOfZerosAGlobalScaleOfOne) {
  const Quantised result = quantise(std::vector<float>(64, -0.0F), 2, 16, 2);
  EXPECT_EQ(result.global_scale, 1);
  EXPECT_THAT(result.scales.bytes, Each(0));
  EXPECT_THAT(result.values.bytes, Each(0));
}

TEST(Quantiser, PicksTheNearestValueAtAnyMagnitude) {
  constexpr Shape kShape{5, 77, 3};
  for (const float deviation : {1e-39F, 1e-20F, 1.0F, 5e37F}) {
    std::mt19937 random(std::bit_cast<std::uint32_t>(deviation));
    std::vector<float> x(kShape.elements());
    std::ranges::generate(x, [&] { return std::normal_distribution<float>(0, deviation)(random); });
    const Quantised result = quantise(x, kShape.m, kShape.k, kShape.l);
    double signal = 0, noise = 0;
    for (std::int64_t index = 0; index < kShape.elements(); ++index) {
      const std::int64_t j = index % kShape.k, i = index / kShape.k % kShape.m, n = index / kShape.k / kShape.m;
      const double step = kE4m3.decode(result.scales.row(i, n)[j / kNvfp4.block_size]) * result.global_scale;
      const double error = std::abs(kE2m1.decode(ConstCodeRow(kE2m1, result.values.row(i, n))[j]) * step - x[index]);
      for (std::uint8_t other = 0; other < 16; ++other) {
        ASSERT_LE(error, std::abs(kE2m1.decode(other) * step - x[index]) + step * 1e-5) << deviation << " " << index;
      }
      signal += std::pow(x[index], 2.0);
      noise += error * error;
    }
    EXPECT_LT(std::sqrt(noise / signal), 0.12) << deviation;  // NVFP4 loses about 9.5% of a Gaussian.
  }
}

TEST(Quantiser, GivesTheSameBitsRowByRow) {
  // Bands of 32 rows with a remainder, and rows so long that a band has three.
  for (const Shape shape : {Shape{1, 1, 1}, Shape{70, 77, 1}, Shape{4, 300'001, 1}}) {
    std::mt19937 random(shape.k);
    std::vector<float> x(shape.elements());
    std::ranges::generate(x, [&] { return std::normal_distribution<float>()(random); });
    x.back() = 100;
    const RowReader read = [&](std::int64_t first, std::span<float> elements) {
      std::copy_n(x.begin() + first * shape.k, elements.size(), elements.begin());
    };
    const Quantised whole = quantise(x, shape.m, shape.k, 1), by_rows = quantise_rows(read, shape.m, shape.k);
    EXPECT_EQ(by_rows.global_scale, whole.global_scale);
    EXPECT_TRUE(by_rows.scales == whole.scales && by_rows.values == whole.values) << to_string(shape);
  }
}

TEST(Quantiser, RefusesBadInput) {
  std::vector<float> x(24, 1);
  EXPECT_THAT(input_error_of([&] { std::ignore = quantise(x, 5, 4, 1); }), HasSubstr("24 elements"));
  EXPECT_THAT(input_error_of([&] { std::ignore = quantise({}, 1, 0, 1); }), HasSubstr("1x0x1"));
  for (const float bad : {kNan, -kInfinity}) {
    x[23] = bad;
    EXPECT_THAT(input_error_of([&] { std::ignore = quantise(x, 3, 4, 2); }), HasSubstr("row 2, column 3, batch 1"));
  }
}

}  // namespace
}  // namespace fp4check
