// The bounds for every pair of formats, accumulator and number of output roundings, against kernels that keep to them.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "reference/bounds/error_bound.hpp"
#include "tests/reference/sound_machine.hpp"

namespace fp4check {
namespace {

// Numbers of few or many bits, in a narrow or a wide band, which lies near 1 or anywhere in the type.
void draw_band(CodeMatrix& matrix, bool has_signs, std::mt19937& random) {
  const ElementType& type = *matrix.type;
  const int width = std::array{1, 1, 3, 12, 40}[random() % 5];
  const int range = type.largest_exponent() - type.least_exponent() + 1;
  const int least = random() % 3 == 0 ? type.least_exponent() + static_cast<int>(random() % range) : -width / 2;
  const Code mantissas = type.largest_mantissa() & ~(type.largest_mantissa() >> std::array{0, 1, 5, 23}[random() % 4]);
  for (std::int64_t j = 0; j < matrix.length; ++j) {
    const Code code = type.power_of_two(least + static_cast<int>(random() % width), random() & mantissas);
    matrix.codes(0, 0).set(j, has_signs ? (random() % 4 == 0 ? 0 : code | (random() & type.sign_bit())) : code);
  }
}

Problem random_product(std::mt19937& random) {
  const std::vector<Formats> pairs = all_pairs();
  const auto k = static_cast<std::int64_t>(1 + random() % std::array{2, 40, 200}[random() % 3]);
  Problem problem({1, k, 1}, pairs[1 + random() % (pairs.size() - 1)]);  // error_bound_test.cpp has the first.
  for (Operand* operand : {&problem.a, &problem.b}) {
    draw_band(operand->values, true, random);
    draw_band(operand->scales, false, random);
  }
  problem.output = static_cast<OutputType>(random() % 3);
  const float odd = std::uniform_real_distribution<float>(-2, 2)(random);
  const int exponent = random() % 2 == 0 ? 0 : static_cast<int>(random() % 60) - 40;
  problem.alpha = std::ldexp(std::array{1.0F, 1.0F, -3.0F, odd}[random() % 4], exponent);
  return problem;
}

// Multiplies the factors of each term in one random order, with alpha among them or not.
std::vector<double> rounded_terms(const Problem& problem, const Machine& machine, double alpha, std::mt19937& random) {
  std::array<int, 5> order{0, 1, 2, 3, 4};
  std::ranges::shuffle(order, random);
  std::vector<double> terms;
  for (std::int64_t j = 0; j < problem.shape.k; ++j) {
    const double b = problem.b.value(0, j, 0);
    const std::array factors{problem.a.value(0, j, 0), problem.a.scale_at(0, j, 0),
                             problem.b.format->has_scales ? b : machine.round(b), problem.b.scale_at(0, j, 0), alpha};
    std::optional<double> product;
    for (const int at : order) {
      const bool is_absent = (at == 3 && !problem.b.format->has_scales) || (at == 4 && std::abs(alpha) == 1);
      if (!is_absent) product = product ? machine.round(*product * factors[at]) : factors[at];
    }
    terms.push_back(alpha == -1 ? -*product : *product);
  }
  return terms;
}

double stored(double value, OutputType type) { return decode(round_to_output(value, type), type); }

// With two roundings the sum is cast before alpha. With more, K is split and the parts are added in the output.
double kernel_output(const Problem& problem, const Rounding& rounding, const Machine& machine, std::mt19937& random) {
  const double alpha = machine.round(problem.alpha);
  const bool folds_alpha = rounding.output_roundings != 2 && random() % 2 == 0;
  const std::vector<double> terms = rounded_terms(problem, machine, folds_alpha ? alpha : 1, random);
  if (rounding.output_roundings == 2)
    return stored(stored(machine.sum(terms, random), problem.output) * alpha, problem.output);
  double output = 0;
  for (std::int64_t part = 0, parts = rounding.output_roundings; part < parts; ++part) {
    const auto at = [&](std::int64_t boundary) { return terms.begin() + boundary * std::ssize(terms) / parts; };
    const double sum = machine.round(machine.sum({at(part), at(part + 1)}, random) * (folds_alpha ? 1 : alpha));
    output = stored(output + stored(sum, problem.output), problem.output);
  }
  return output;
}

RC_GTEST_PROP(FamilyBound, AcceptsEverySoundOrderOfFactorsTermsAndStores, (std::uint32_t seed, bool truncates)) {
  std::mt19937 random(seed);
  int judged = 0;
  for (int round = 0; round < 500; ++round) {
    const Problem problem = random_product(random);
    const auto kind = random() % 3;
    const Rounding rounding{static_cast<Accumulator>(kind), std::array{1, 1, 2, 4}[random() % 4]};
    const OutputType format = std::array{OutputType::kBf16, OutputType::kF16, OutputType::kF32}[kind];
    const Machine machine{format, truncates, format != OutputType::kF16 && random() % 2 == 0};
    const Allowance allowance = allowances_for(problem, rounding).front();
    const double output = kernel_output(problem, rounding, machine, random);
    RC_ASSERT(allowance.accepts(output));
    judged += allowance.accepts(0) ? 0 : 1;
  }
  RC_ASSERT(judged > 100);
}

// Hopper's mma on fp16 operands: 16 products and the accumulator, cut off 25 bits below the largest exponent.
double tensor_core_sum(const Problem& problem, int weight_shift) {
  const auto counted = [](double operand) { return std::max(std::ilogb(operand), -14); };
  double sum = 0;
  for (std::int64_t first = 0; first < problem.shape.k; first += 16) {
    std::vector<double> addends{sum};
    int top = sum == 0 ? -126 : std::ilogb(sum);
    for (std::int64_t j = first; j < std::min(problem.shape.k, first + 16); ++j) {
      const double a = std::ldexp(problem.a.element(0, j, 0), -weight_shift), b = problem.b.value(0, j, 0);
      addends.push_back(a * b);
      if (a * b != 0) top = std::max(top, counted(a) + counted(b));
    }
    sum = 0;
    for (const double addend : addends) sum += std::ldexp(std::trunc(std::ldexp(addend, 25 - top)), top - 25);
    sum = Machine{OutputType::kF32, true}.round(sum);
  }
  return std::ldexp(sum, weight_shift);
}

RC_GTEST_PROP(FamilyBound, AcceptsTensorCoresOnSubnormalOperands, (std::uint32_t seed)) {
  std::mt19937 random(seed);
  for (int round = 0; round < 200; ++round) {
    Problem problem({1, static_cast<std::int64_t>(1 + random() % 48), 1}, {&kNvfp4, &kF16Values});
    problem.output = OutputType::kF32;
    draw_band(problem.a.values, true, random);
    draw_band(problem.a.scales, false, random);
    draw_band(problem.b.values, true, random);
    RC_ASSERT(allowances_for(problem, {}).front().accepts(tensor_core_sum(problem, std::array{0, 7, 14}[round % 3])));
  }
}

Problem one_term(const Formats& formats, double a, double sfa, double b, OutputType output) {
  Problem problem({1, 1, 1}, formats);
  problem.output = output;
  problem.a.values.codes(0, 0).set_number(0, a);
  problem.a.scales.codes(0, 0).set_number(0, sfa);
  problem.b.values.codes(0, 0).set_number(0, b);
  return problem;
}

bool must_be_exact(const Problem& problem, const Rounding& rounding = {}) {
  return allowances_for(problem, rounding).front().evidence == Evidence::kExact;
}

TEST(FamilyBound, DemandsEveryBitOfAnActivationAndTheSubnormalsOfFp16) {
  EXPECT_TRUE(must_be_exact(one_term({&kNvfp4, &kF32Values}, 2, 1, 1 + 0x1p-23, OutputType::kF32)));
  EXPECT_TRUE(must_be_exact(one_term({&kNvfp4, &kF16Values}, 6, 448, 0x1p-24, OutputType::kF32)));
  EXPECT_TRUE(
      allowances_for(one_term({&kNvfp4, &kBf16Values}, 6, 448, 0x1p-127, OutputType::kF32), {}).front().accepts(0));
}

TEST(FamilyBound, JudgesTheEndsOfE8m0OnlyWhereNoTwoFactorsLeaveTheRange) {
  const Formats formats{&kMxfp4, &kBf16Values};
  EXPECT_TRUE(must_be_exact(one_term(formats, 4, 0x1p-127, 4, OutputType::kF32)));
  EXPECT_FALSE(must_be_exact(one_term(formats, 0.5, 0x1p-127, 0x1p100, OutputType::kF32)));
  EXPECT_TRUE(must_be_exact(one_term(formats, 0.5, 0x1p127, 0.5, OutputType::kF32)));
  EXPECT_TRUE(allowances_for(one_term(formats, 6, 0x1p127, 0x1p-100, OutputType::kF32), {}).front().may_overflow);
}

TEST(FamilyBound, EachOutputRoundingCostsHalfAnUlpAndNoMore) {
  Problem problem = one_term({&kNvfp4, &kF16Values}, 1, 1, 1 + 0x1p-8, OutputType::kBf16);
  problem.alpha = 3;
  EXPECT_FALSE(allowances_for(problem, {}).front().accepts(3));  // The sum alone rounds to 1.
  const Allowance twice = allowances_for(problem, {Accumulator::kFp32, 2}).front();
  EXPECT_TRUE(twice.accepts(3));
  EXPECT_FALSE(twice.accepts(3 - 0x1p-6));
  EXPECT_TRUE(
      must_be_exact(one_term({&kNvfp4, &kF16Values}, 1, 1, 1 + 0x1p-7, OutputType::kBf16), {Accumulator::kFp32, 2}));
}

}  // namespace
}  // namespace fp4check
