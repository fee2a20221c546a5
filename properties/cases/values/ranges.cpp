// Patterns for types whose range no sketch covers. Each row has one term, which the other factors bring near 1.
#include "properties/cases/values/draft.hpp"

namespace fp4check::values {
namespace {

// The powers of two that an operand's scales can be, or else its values.
ExponentRange reach_of(const Format& format, const Contract& contract) {
  if (!format.has_scales) return {format.value.least_exponent(), format.value.largest_exponent()};
  const ElementType& type = format.scale;
  const double least = type.decode(contract.least_scale(type));
  return {exponent_of(least) + (grain_of(least) < exponent_of(least) ? 1 : 0),
          exponent_of(type.decode(contract.largest_scale(type)))};
}

int clamped(int exponent, const ExponentRange& range) { return std::clamp(exponent, range.least, range.most); }

// Any number from 2^exponent to twice that. All bits, one bit and no bit of a mantissa are each common.
Code draw_number(const ElementType& type, int exponent, Rng& rng) {
  const Code all = type.largest_mantissa();
  const auto any = static_cast<Code>(rng.next());
  const Code mantissa = all & rng.pick<Code>({any, any, any, all, 0, Code{1} << rng.below(type.mantissa_bits())});
  Code code = type.power_of_two(exponent, mantissa);
  if (type.is_subnormal(code)) code |= mantissa & (code - 1);
  return rng.one_in(2) ? type.negated(code) : code;
}

// The exponents of the columns of b: the least ones, the largest ones, any, or ordinary ones with a few outliers.
std::vector<int> draw_exponents(Draft& draft) {
  Rng& rng = draft.rng;
  const ElementType& type = draft.problem.b.format->value;
  // What an fp16 can still show under the scales of a; else all that leaves a product room in fp32.
  const bool meets_fp16 = draft.recipe.output == OutputType::kF16 || draft.contract.accumulate == Accumulator::kFp16;
  const int least = std::max(type.least_exponent(), meets_fp16 ? -28 : type.least_exponent());
  const int most = std::min(type.largest_exponent(), meets_fp16 ? 22 : 122);
  const int low = std::max(least, std::min(least + type.mantissa_bits() + 2, most));
  const std::array<ExponentRange, kExponentRanges> ranges{
      ExponentRange{least, low}, ExponentRange{std::max(least, most - 4), most}, ExponentRange{least, most},
      ExponentRange{std::max(least, -26), std::min(most, 26)}, ExponentRange{std::max(least, -2), 2}};
  const ExponentRange range = ranges[draft.recipe.seed % ranges.size()];
  std::vector<int> exponents(draft.shape().k);
  for (int& exponent : exponents) exponent = rng.between(range.least, range.most);
  for (std::int64_t j = rng.below(16); range == ranges.back() && j < std::ssize(exponents); j += rng.between(1, 40))
    exponents[j] = std::min(most, rng.between(5, 20));
  return exponents;
}

}  // namespace

void fill_every_value(Draft& draft) {
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  const std::vector<int> exponents = draw_exponents(draft);
  for (std::int64_t i = 0; i < problem.shape.n * problem.shape.l; ++i) {
    for (std::int64_t j = 0; j < problem.shape.k; ++j)
      problem.b.values.codes(i, 0).set(j, draw_number(problem.b.format->value, exponents[j], rng));
  }
  const ElementType& type = draft.value_type();
  const ExponentRange reach = reach_of(*problem.a.format, draft.contract);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    const std::int64_t column = draw_column(problem.shape.k, rng);
    const int exponent = rng.between(type.least_exponent(), type.largest_exponent());
    // A power of two leaves every bit of b in the output, even in a narrow accumulator.
    problem.a.values.codes(i, n).set(column,
                                     rng.one_in(2) ? type.power_of_two(exponent) : draw_number(type, exponent, rng));
    const int scale = clamped(-exponent - exponents[column], reach);
    problem.a.scales.codes(i, n).set(column / problem.block_size(), draft.scale_type().power_of_two(scale));
  });
  // No small alpha may take the least terms out of range.
  if (draft.recipe.alpha == AlphaKind::kExtreme) draft.set_alpha(1);
}

void fill_scale_exponent(Draft& draft) {
  constexpr int kFar = 100;
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  const bool is_of_b = &problem.b.format->scale == &kE8m0 && problem.b.format->has_scales &&
                       (&draft.scale_type() != &kE8m0 || draft.recipe.seed % 2 == 1);
  Operand& own = is_of_b ? problem.b : problem.a;
  Operand& other = is_of_b ? problem.a : problem.b;
  const ExponentRange range = reach_of(*own.format, draft.contract);
  const std::uint64_t codes = range.most - range.least + 1;
  const int exponent = range.least + static_cast<int>(draft.recipe.seed / 2 % codes);
  own.scales.fill(own.format->scale.power_of_two(exponent));

  // At the ends of E8M0, no two factors together may leave the range of fp32. So all the others lean the other way.
  const int lean = std::abs(exponent) <= 8 ? 0 : (exponent < 0 ? 1 : -1);
  const int value = lean > 0 ? 2 : lean;
  const int most_made_up = draft.recipe.output == OutputType::kF16 ? kFar : rng.pick({kFar, 12});
  // On every second lap the other operand is as large or as small, for code that adds the two exponents.
  const bool can_show_any = draft.recipe.output != OutputType::kF16 || draft.contract.alpha;
  const bool joins_it = draft.recipe.seed / 2 / codes % 2 == 1 && std::abs(exponent) < kFar && can_show_any &&
                        draft.contract.accumulate != Accumulator::kFp16;
  // For every second tiny scale, the two then underflow fp32 together, where a sum of their exponents would wrap.
  const bool may_underflow = exponent < -63 && exponent % 2 != 0 && other.format->has_scales;
  const int room_to_join = may_underflow ? kFar : kFar + 16 - std::abs(exponent);
  const int room = joins_it ? room_to_join : most_made_up;
  const int made_up =
      clamped(std::clamp(joins_it ? exponent : -exponent, -room, room), reach_of(*other.format, draft.contract));
  other.scales.fill(other.format->scale.power_of_two(made_up));
  const ElementType& b_type = problem.b.format->value;
  problem.b.values.fill(b_type.power_of_two(problem.b.format->has_scales ? value : made_up));
  const CodeRow all_of_b = problem.b.values.codes(0, 0);
  for (std::int64_t j = 0; j < problem.b.values.places(); j += rng.between(1, 3)) all_of_b.negate(j, j + 1);
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    problem.a.values.codes(i, n).set(draw_column(problem.shape.k, rng), draft.value_type().power_of_two(value));
  });
  const int left = exponent + made_up;
  const bool needs_alpha = draft.contract.alpha && draft.recipe.output == OutputType::kF16 && std::abs(left) > 8;
  draft.set_alpha(needs_alpha ? two_to(std::clamp(-left, -kFar - 16, kFar + 16)) : 1);
}

}  // namespace fp4check::values
