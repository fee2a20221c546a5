#include "reference/code_matrix.hpp"

#include <gmock/gmock.h>

#include "reference/formats/formats.hpp"

namespace fp4check {
namespace {

std::vector<int> codes_in(const CodeMatrix& matrix) {
  std::vector<int> codes(matrix.places());
  for (std::int64_t j = 0; j < matrix.places(); ++j) codes[j] = static_cast<int>(matrix.codes(0, 0)[j]);
  return codes;
}

TEST(CodeRow, EditsExactlyItsRangeWhereverThatBeginsAndEnds) {
  constexpr int kLength = 8;
  for (const ElementType* type : {&kE2m1, &kE4m3}) {
    CodeMatrix counting(*type, 1, kLength, 1);
    counting.codes(0, 0).assign(std::array<Code, kLength>{0, 1, 2, 3, 4, 5, 6, 7});
    for (int first = 0; first <= kLength; ++first) {
      for (int last = first; last <= kLength; ++last) {
        CodeMatrix filled = counting, negated = counting, copied = counting;
        filled.codes(0, 0).fill(first, last, 9);
        negated.codes(0, 0).negate(first, last);
        copied.codes(0, 0).copy(first, counting.codes(0, 0), 0, last - first);
        for (int j = 0; j < kLength; ++j) {
          const bool is_inside = first <= j && j < last;
          ASSERT_EQ(codes_in(filled)[j], is_inside ? 9 : j);
          ASSERT_EQ(codes_in(negated)[j], is_inside ? type->negated(j) : j);
          ASSERT_EQ(codes_in(copied)[j], is_inside ? j - first : j);
        }
      }
    }
  }
}

TEST(CodeMatrix, KeepsTheSparePlaceOfAnOddRowZero) {
  CodeMatrix matrix(kE2m1, 2, 3, 1, 5);
  EXPECT_THAT(matrix.bytes, ::testing::ElementsAre(0x55, 0x05, 0x55, 0x05));
  map_codes(matrix, [](int code) { return kE2m1.negated(code); });
  EXPECT_THAT(matrix.bytes, ::testing::ElementsAre(0xDD, 0x0D, 0xDD, 0x0D));
}

TEST(ElementType, DerivesATypeWithNoSignOrZeroFromItsFields) {
  constexpr ElementType kE8m0({.exponent_bits = 8, .bias = 127, .has_sign = false, .has_zero = false, .has_nan = true});
  EXPECT_EQ(kE8m0.one(), 0x7F);
  EXPECT_TRUE(std::isnan(kE8m0.decode(kE8m0.nan())));
  for (Code code = 0; code <= kE8m0.largest(); ++code) {
    EXPECT_EQ(kE8m0.decode(code), std::ldexp(1.0, code - 127));
    EXPECT_EQ(kE8m0.encode(kE8m0.decode(code)), code);
    EXPECT_EQ(kE8m0.power_of_two(code - 127), code);
  }
  EXPECT_EQ(kE8m0.encode(0), 0);
  EXPECT_EQ(kE8m0.encode(HUGE_VAL), 0xFE);
}

}  // namespace
}  // namespace fp4check
