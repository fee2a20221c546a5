// The rules for dense fp16 rows, against sound ways to add and against wrong outputs.
#include <gtest/gtest.h>

#include <algorithm>
#include <list>

#include "properties/cases/resize.hpp"
#include "properties/cases/values/values.hpp"
#include "reference/bounds/rms_limit.hpp"
#include "reference/bounds/seal.hpp"
#include "tests/faults/rounding.hpp"

namespace fp4check {
namespace {

constexpr std::int64_t kMostRandomTerms = most_random_terms(11);

enum class Order : std::uint8_t { kChain, kLargestFirst, kPairwise, kSplit, kRandomTree };
constexpr std::array kOrders{Order::kChain, Order::kLargestFirst, Order::kPairwise, Order::kSplit, Order::kRandomTree};

// Adds in fp16, in an order that is blind to signs.
struct HalfAdder {
  Order order;
  bool truncates;

  double round(double value) const {
    return truncates ? planted::truncate_to(planted::kF16, value) : planted::round_to(planted::kF16, value);
  }

  double sum(std::vector<double> terms) const {
    if (order == Order::kLargestFirst) {
      // Ties have to keep their order, and libstdc++ 12's stable_sort draws a warning from Clang.
      std::list<double> sorted(terms.begin(), terms.end());
      sorted.sort([](double one, double other) { return std::abs(one) < std::abs(other); });
      terms.assign(sorted.begin(), sorted.end());
    }
    Rng rng(terms.size());
    for (std::size_t last = terms.size() - 1; last > 0; --last) {
      std::size_t other = last - 1;
      if (order == Order::kPairwise) other = last & (last - 1);
      if (order == Order::kSplit && last >= 4) other = last - 4;
      if (order == Order::kRandomTree) other = rng.below(static_cast<std::int64_t>(last));
      terms[other] = round(terms[other] + terms[last]);
    }
    return terms.front();
  }

  std::vector<OutputBits> outputs(const Problem& problem) const {
    std::vector<OutputBits> bits;
    std::vector<double> terms(problem.shape.k);
    for (std::int64_t i = 0; i < problem.shape.m; ++i) {
      for (std::int64_t j = 0; j < problem.shape.k; ++j) {
        const auto element = [j](const std::uint8_t* values, const std::uint8_t* scales) {
          return kE2m1.units(ConstCodeRow(kE2m1, values)[j]) * kE4m3.units(scales[j / kNvfp4.block_size]) / 1024.0;
        };
        terms[j] = round(element(problem.a.values.row(i, 0), problem.a.scales.row(i, 0)) *
                         element(problem.b.values.row(0, 0), problem.b.scales.row(0, 0)) * problem.alpha);
      }
      bits.push_back(round_to_output(sum(terms), problem.output));
    }
    return bits;
  }
};

Problem half_problem(const Shape& shape, Pattern pattern, std::uint64_t seed = 1) {
  const ValueRecipe recipe{pattern, AlphaKind::kPowerOfTwo, static_cast<OutputType>(seed % 3), seed};
  return make_problem(shape, recipe, {.accumulate = Accumulator::kFp16});
}

bool passes_in_fp16(const Problem& problem, const std::vector<OutputBits>& outputs,
                    std::optional<double> max_error = {}) {
  std::vector<Allowance> allowances = allowances_for(problem, {Accumulator::kFp16});
  for (const RmsLimit& limit : rms_limits_for(problem, {Accumulator::kFp16}, max_error))
    limit.enforce(outputs, problem.output, allowances);
  return std::ranges::equal(allowances, outputs, [&](const Allowance& allowance, OutputBits bits) {
    return allowance.accepts(decode(bits, problem.output));
  });
}

void expect_sound_adders_to_pass(const Problem& problem) {
  for (const Order order : kOrders) {
    for (const bool truncates : {false, true}) {
      EXPECT_TRUE(passes_in_fp16(problem, HalfAdder{order, truncates}.outputs(problem)))
          << to_string(problem.shape) << ", order " << static_cast<int>(order) << ", truncates " << truncates;
    }
  }
}

std::vector<OutputBits> answers_times(const Problem& problem, double factor) {
  std::vector<OutputBits> outputs = fast_gemv(view_of(problem));
  for (OutputBits& bits : outputs) bits = round_to_output(factor * decode(bits, problem.output), problem.output);
  return outputs;
}

TEST(RandomSigns, AreExactAtAnyKInEveryBlindOrder) {
  for (const std::int64_t k : {std::int64_t{2049}, std::int64_t{7168}, kMostRandomTerms, std::int64_t{65537}, kMaxK}) {
    const Problem problem = half_problem({k < kMaxK ? 6 : 1, k, 1}, Pattern::kRandomSigns, k);
    for (const Allowance& allowance : allowances_for(problem, {Accumulator::kFp16}))
      EXPECT_EQ(allowance.evidence, Evidence::kExact) << k;
    for (const RowTerms& row : fast_row_terms(view_of(problem)))
      EXPECT_GE(row.count, k <= kMostRandomTerms ? k : kMostRandomTerms / 2) << k;
    expect_sound_adders_to_pass(problem);
  }
}

TEST(RandomSigns, AreFewEnoughForTheStatedOdds) {
  const double room = std::ldexp(1.0, format_of(OutputType::kF16).precision);
  EXPECT_LT(2 * std::exp(-room * room / (2 * kMostRandomTerms)), 0x1p-80);
}

TEST(RandomSigns, CountOnlyUpToThatMany) {
  Problem problem({1, kMostRandomTerms + 1, 1});
  problem.a.values.bytes = problem.b.values.bytes = std::vector<std::uint8_t>(problem.a.values.bytes.size(), 0x11);
  Sealer(problem, 0).seal(Seal::kSigns, {}, problem.a.values);
  ASSERT_TRUE(Sealer(problem, 0).is_sealed(Seal::kSigns, {}));
  EXPECT_EQ(allowances_for(problem, {Accumulator::kFp16}).front().evidence, Evidence::kNone);
}

TEST(Seals, BreakWithAnyEditToTheTerms) {
  Rng rng(1);
  for (const auto& [pattern, seal] :
       {std::pair(Pattern::kRandomSigns, Seal::kSigns), std::pair(Pattern::kContest, Seal::kContestValues),
        std::pair(Pattern::kOrdinary, Seal::kSigns), std::pair(Pattern::kOrdinary, Seal::kZeroSigns)}) {
    const Problem drawn = half_problem({64, 333, 1}, pattern);
    const RowRange rows{0, pattern == Pattern::kOrdinary ? drawn.shape.m : 1};
    ASSERT_TRUE(Sealer(drawn, 0).is_sealed(seal, rows));
    for (int edit = 0; edit < 200; ++edit) {
      Problem edited = drawn;
      change_one_factor(edited, rng.pick(kInputRoles), {rng.below(rows.count)}, 1, rng);
      EXPECT_EQ(Sealer(edited, 0).is_sealed(seal, rows), edited == drawn);
    }
  }
}

TEST(Seals, OfABatchBreakWhenRowsAreDropped) {
  const Problem drawn = half_problem({64, 4096, 1}, Pattern::kOrdinary);
  for (const std::int64_t m : {1, 2, 63}) {
    const Problem fewer = select(drawn, select_all({m, 4096, 1}));
    EXPECT_TRUE(rms_limits_for(fewer, {Accumulator::kFp16}, 0.01).empty()) << m;
  }
}

TEST(Seals, KeepASoundKernelFromBlameWhenTheSignsAreSorted) {
  for (const Pattern pattern : {Pattern::kRandomSigns, Pattern::kOrdinary}) {
    Problem problem = half_problem({64, 8192, 1}, pattern, 2);
    for (std::uint8_t& byte : problem.b.values.bytes) byte &= 0x77;
    for (std::size_t at = 0; at < problem.a.values.bytes.size(); ++at)
      problem.a.values.bytes[at] = (problem.a.values.bytes[at] & 0x77) | (at % 4096 < 2100 ? 0x88 : 0);
    const std::vector<OutputBits> outputs = HalfAdder{Order::kChain, true}.outputs(problem);
    EXPECT_NE(outputs, fast_gemv(view_of(problem)));
    EXPECT_TRUE(passes_in_fp16(problem, outputs, 0.01));
  }
}

TEST(StatisticalLimit, AcceptsEverySoundWayToAdd) {
  std::uint64_t seed = 0;
  for (const Shape& shape : {Shape{1, 300, 1}, Shape{4096, 16, 1}, Shape{1024, 200, 1}, Shape{512, 1000, 1},
                             Shape{256, 4032, 1}, Shape{32, 20000, 1}}) {
    Problem problem = half_problem(shape, Pattern::kOrdinary, ++seed);
    ASSERT_EQ(rms_limits_for(problem, {Accumulator::kFp16}, {}).size(), 1U);
    expect_sound_adders_to_pass(problem);
    // An outlier that comes first is worn down for the whole row, and swallows the terms after it.
    for (std::uint8_t& byte : problem.b.scales.bytes) byte = std::max(byte - 40, 1);
    problem.b.scales.bytes.back() += 64;
    Sealer(problem, 0).seal(Seal::kSigns, {0, shape.m}, problem.a.values);
    expect_sound_adders_to_pass(problem);
  }
}

TEST(StatisticalLimit, RefusesGrossErrorsThatTheBoundOfOneOutputAllows) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const Problem problem = half_problem({384, 4032, 1}, Pattern::kOrdinary, seed);
    for (const Allowance& allowance : allowances_for(problem, {Accumulator::kFp16})) ASSERT_TRUE(allowance.accepts(0));
    EXPECT_TRUE(rms_limits_for(problem, {Accumulator::kFp16}, {}).front().rules_out_zeros());
    for (const double factor : {0.0, -1.0, 2.0, std::nan("")})
      EXPECT_FALSE(passes_in_fp16(problem, answers_times(problem, factor))) << factor;
  }
}

TEST(MaxError, IsTheRelativeRmsErrorBeyondTheOutputsRounding) {
  const Problem problem = half_problem({256, 16384, 1}, Pattern::kOrdinary, 2);
  EXPECT_TRUE(passes_in_fp16(problem, answers_times(problem, 1.009), 0.01));
  EXPECT_FALSE(passes_in_fp16(problem, answers_times(problem, 1.012), 0.01));
  const Problem coarse = half_problem({256, 1024, 1}, Pattern::kOrdinary, 1);
  ASSERT_EQ(coarse.output, OutputType::kBf16);
  EXPECT_TRUE(passes_in_fp16(coarse, answers_times(coarse, 1), 1e-9));
}

TEST(ContestRule, AllowsWhatTheContestAllowsOnItsOwnValuesAlone) {
  const auto allowances_on = [](Pattern pattern) {
    const Problem problem = make_problem({4, 16384, 2}, {pattern}, contest_contract());
    EXPECT_EQ(std::ranges::max(problem.a.values.bytes), 3);
    std::vector<Allowance> allowances = allowances_for(problem, {Accumulator::kFp16});
    apply_contest_rule(problem, allowances);
    return allowances;
  };
  for (const Allowance& allowance : allowances_on(Pattern::kContest)) {
    const double answer = decode(allowance.answer, OutputType::kF16);
    EXPECT_TRUE(allowance.accepts(answer * 1.0009));
    for (const double factor : {0.9989, 1.0011, HUGE_VAL}) EXPECT_FALSE(allowance.accepts(answer * factor));
  }
  for (const Allowance& allowance : allowances_on(Pattern::kTame)) EXPECT_EQ(allowance.evidence, Evidence::kNone);
}

}  // namespace
}  // namespace fp4check
