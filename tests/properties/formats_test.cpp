// A format that the product has never heard of goes through the generators and the reference.
#include <cmath>

#include "properties/cases/recipe.hpp"
#include "properties/cases/resize.hpp"
#include "reference/error_bound.hpp"

namespace fp4check {
namespace {

// Evenly spaced values, in longer blocks.
constexpr ElementType kE1m2({.exponent_bits = 1, .mantissa_bits = 2, .bias = 0});

Code quantise_long_block(const float* numbers, float largest, float global_scale, Code* codes) {
  const Code scale = std::max(kE4m3.encode(largest / 3.5F / global_scale), kE4m3.least_positive());
  for (int j = 0; j < 32; ++j) codes[j] = kE1m2.encode(numbers[j] / global_scale / kE4m3.decode(scale));
  return scale;
}

constexpr Format kMadeUp{"made_up", kE1m2, kE4m3, 32, nvfp4::global_scale, quantise_long_block};

double sum_of(const Problem& problem, std::int64_t row, std::int64_t token, std::int64_t batch) {
  long double sum = 0;
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    sum += problem.a.value(row, j, batch) * problem.a.scale_at(row, j, batch) * problem.b.value(token, j, batch) *
           problem.b.scale_at(token, j, batch);
  }
  return static_cast<double>(sum);
}

TEST(ANewFormat, GetsTheRightAnswerAndEvidenceFromEveryPattern) {
  const Contract contract{.formats = {&kMadeUp, &kMadeUp}};
  for (const Pattern pattern : kPatterns) {
    SCOPED_TRACE(row_of(pattern).name);
    const Problem problem = make_problem({17, 333, 2}, {pattern, AlphaKind::kOne, OutputType::kF32, 5}, contract);
    ASSERT_EQ(problem.a.scales.length, 11);
    const std::vector<RowTerms> rows = fast_row_terms(view_of(problem));
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) ASSERT_EQ(rows[i].value(), sum_of(problem, i % 17, 0, i / 17));
    EXPECT_TRUE(std::ranges::any_of(allowances_for(problem, contract.accumulate),
                                    [](const Allowance& one) { return one.evidence != Evidence::kNone; }));
    EXPECT_TRUE(select(problem, select_all(problem.shape)) == problem);
  }
}

TEST(ThePlainReference, MultipliesEachRowByEachToken) {
  Problem problem({.m = 3, .k = 40, .l = 2, .n = 4});
  problem.a = make_problem({3, 40, 2}, {Pattern::kRandom}, {}).a;
  problem.b = make_problem({4, 40, 2}, {.pattern = Pattern::kRandom, .seed = 1}, {}).a;
  const std::vector<RowTerms> rows = plain_row_terms(view_of(problem));
  ASSERT_EQ(rows.size(), 24U);
  for (std::int64_t i = 0; i < 24; ++i) EXPECT_EQ(rows[i].value(), sum_of(problem, i % 3, i / 3 % 4, i / 12)) << i;
}

}  // namespace
}  // namespace fp4check
