#include "reference/bounds/error_bound.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "tests/reference/sound_machine.hpp"

namespace fp4check {
namespace {

Problem random_row(std::mt19937& random) {
  Problem problem({1, static_cast<std::int64_t>(1 + random() % (random() % 2 == 0 ? 24 : 700)), 1});
  const unsigned mask = std::array{0xFFU, 0x77U, 0x11U}[random() % 3];
  const unsigned spread = std::array{1U, 4U, 24U, 126U}[random() % 4];
  for (CodeMatrix* values : {&problem.a.values, &problem.b.values})
    std::ranges::generate(values->bytes, [&] { return random() & mask; });
  for (CodeMatrix* scales : {&problem.a.scales, &problem.b.scales}) {
    const unsigned least = random() % (128 - spread);
    std::ranges::generate(scales->bytes, [&] { return least + random() % spread; });
  }
  problem.output = static_cast<OutputType>(random() % 3);
  const float odd = std::uniform_real_distribution<float>(-2, 2)(random);
  problem.alpha = std::ldexp(std::array{1.0F, 1.0F, -3.0F, odd}[random() % 4],
                             random() % 2 == 0 ? 0 : -static_cast<int>(random() % 12));
  return problem;
}

// A sound kernel: alpha goes on each term, on sfb, or on the sum.
double sound_output(const Problem& problem, const Machine& machine, std::mt19937& random) {
  const auto place = random() % 3;
  const double alpha = machine.round(problem.alpha);
  std::vector<double> terms;
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    const double rest = kE2m1.decode(ConstCodeRow(kE2m1, problem.a.values.bytes.data())[j]) *
                        kE2m1.decode(ConstCodeRow(kE2m1, problem.b.values.bytes.data())[j]) *
                        kE4m3.decode(problem.a.scales.bytes[j / kNvfp4.block_size]);
    const double sfb = kE4m3.decode(problem.b.scales.bytes[j / kNvfp4.block_size]);
    terms.push_back(place == 0 ? machine.round(rest * machine.round(sfb * alpha))
                               : machine.round(machine.round(rest * sfb) * (place == 1 ? alpha : 1)));
  }
  const double total = machine.round(machine.sum(terms, random) * (place == 2 ? alpha : 1));
  return decode(round_to_output(total, problem.output), problem.output);
}

RC_GTEST_PROP(ErrorBound, AcceptsEverySoundWayToAdd, (std::uint32_t seed, bool half, bool truncates)) {
  std::mt19937 random(seed);
  for (int row = 0; row < 300; ++row) {
    const Problem problem = random_row(random);
    const Allowance allowance = allowances_for(problem, {half ? Accumulator::kFp16 : Accumulator::kFp32}).front();
    RC_ASSERT(
        allowance.accepts(sound_output(problem, {half ? OutputType::kF16 : OutputType::kF32, truncates}, random)));
  }
}

RC_GTEST_PROP(ErrorBound, RefusesWhatEvidenceRulesOut, (std::uint32_t seed, bool half)) {
  std::mt19937 random(seed);
  for (int row = 0; row < 100; ++row) {
    const Problem problem = random_row(random);
    const Allowance allowance = allowances_for(problem, {half ? Accumulator::kFp16 : Accumulator::kFp32}).front();
    const double answer = decode(allowance.answer, problem.output);
    RC_ASSERT(allowance.accepts(answer));
    RC_ASSERT(allowance.accepts(std::nan("")) == allowance.may_overflow);
    if (allowance.evidence == Evidence::kExact)
      RC_ASSERT(!allowance.accepts(decode(allowance.answer + 1, problem.output)));
    if (allowance.evidence == Evidence::kBounded && answer != 0 && std::isfinite(answer))
      RC_ASSERT(!allowance.accepts(-answer));
  }
}

RowTerms ones(std::int32_t count) { return {1.0 * count, 1.0 * count, count}; }

TEST(ErrorBound, Fp16IsExactUpTo2048Units) {
  const Arithmetic half{{Accumulator::kFp16}, OutputType::kF32};
  EXPECT_EQ(allowance_for(ones(2048), half).evidence, Evidence::kExact);
  EXPECT_EQ(allowance_for(ones(2049), half).evidence, Evidence::kNone);
  EXPECT_EQ(allowance_for(ones(2049), {}).evidence, Evidence::kExact);
}

TEST(ErrorBound, TheLargestScalesMustNotOverflowFp16WhileTheTermFits) {
  Problem problem({1, 1, 1});
  problem.a.values.bytes = problem.b.values.bytes = {0x01};
  problem.a.scales.bytes = problem.b.scales.bytes = {kE4m3.largest()};
  const Allowance fits = allowances_for(problem, {Accumulator::kFp16}).front();
  EXPECT_TRUE(fits.accepts(50176));
  EXPECT_FALSE(fits.accepts(INFINITY));
  problem.a.values.bytes = {0x02};
  EXPECT_EQ(allowances_for(problem, {Accumulator::kFp16}).front().evidence, Evidence::kNone);
}

TEST(ErrorBound, ALargeOperandBesideASubnormalOneLetsATensorCoreDropASmallTerm) {
  Problem problem({1, 32, 1});
  problem.output = OutputType::kF32;
  for (const std::int64_t column : {0, 16}) {
    problem.a.values.codes(0, 0).set(column, 1);
    problem.b.values.codes(0, 0).set(column, 1);
  }
  // The terms are 2^-20 and 2^-10 * 128. The second counts as 1 * 128, which puts the cut at 2^-17.
  problem.a.scales.bytes = {0x01, 0x01};
  problem.b.scales.bytes = {0x01, 0x78};
  const Allowance aligned = allowances_for(problem, {Accumulator::kFp32}).front();
  EXPECT_TRUE(aligned.accepts(0x1p-3));
  EXPECT_FALSE(aligned.accepts(0x1p-3 - 0x1p-15));
  EXPECT_FALSE(allowances_for(problem, {Accumulator::kExact}).front().accepts(0x1p-3));
  // The same terms from operands of middling size lose nothing.
  problem.a.scales.bytes[1] = kE4m3.encode(0.5F);
  problem.b.scales.bytes[1] = kE4m3.one();
  EXPECT_FALSE(allowances_for(problem, {Accumulator::kFp32}).front().accepts(0x1p-3));
}

TEST(ErrorBound, AnExactKernelGetsNoSlackAndNanIsOwedWhereItIsRead) {
  const Allowance exact = allowance_for(ones(3), {{Accumulator::kExact}, OutputType::kF32, 0.1F});
  EXPECT_EQ(exact.low, exact.high);
  EXPECT_LT(allowance_for(ones(3), {{Accumulator::kFp32}, OutputType::kF32, 0.1F}).low, exact.low);
  const Allowance nan = allowance_for({.sum = std::nan("")}, {});
  EXPECT_TRUE(nan.accepts(std::nan("")));
  EXPECT_FALSE(nan.accepts(0));
}

}  // namespace
}  // namespace fp4check
