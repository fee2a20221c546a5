#include "properties/cases/values/values.hpp"

#include <cmath>

#include "properties/cases/values/carry_over.hpp"
#include "properties/cases/values/draft.hpp"

namespace fp4check {
namespace {

using values::Draft;

float draw_alpha(Draft& draft) {
  Rng& rng = draft.rng;
  const double sign = rng.one_in(4) ? -1 : 1;
  const double significand = 1 + rng.fraction();
  const auto scaled = [sign](double value, int exponent) {
    return static_cast<float>(sign * std::ldexp(value, exponent));
  };
  if (!draft.contract.alpha || draft.recipe.alpha == AlphaKind::kOne) return 1;
  if (draft.is_narrow()) {  // Smaller or finer ones could underflow a kernel that folds them into a scale.
    if (draft.recipe.alpha == AlphaKind::kPowerOfTwo) return scaled(1, rng.between(-4, 1));
    return rng.one_in(2) ? scaled(rng.between(1, 24), -4) : scaled(significand, -1);
  }
  if (draft.recipe.alpha == AlphaKind::kPowerOfTwo) return scaled(1, rng.between(-10, 2));
  if (draft.recipe.alpha == AlphaKind::kAny && rng.one_in(5)) {  // Nearly 1, which a shortcut may take for 1.
    return static_cast<float>(1 + sign * std::ldexp(1.0, rng.between(-22, -6)));
  }
  if (draft.recipe.alpha == AlphaKind::kAny) return scaled(significand, rng.between(-10, 1));
  if (rng.one_in(8)) return 0;
  const double factor = rng.one_in(2) ? 1 : significand;
  if (draft.recipe.output == OutputType::kF16) {  // Subnormal outputs, and infinite ones.
    return scaled(factor, rng.one_in(4) ? rng.between(3, 8) : rng.between(-32, -16));
  }
  const bool whole_range = draft.contract.accumulate == Accumulator::kExact && rng.one_in(2);
  return scaled(factor, whole_range ? rng.pick({-149, -140, -132, -126, 112, 120}) : rng.between(-50, 40));
}

}  // namespace

void keep_scales_inside(CodeMatrix& scales, const Contract& contract) {
  const ElementType& type = *scales.type;
  const Code least = contract.least_scale(type), largest = contract.largest_scale(type);
  if (scales.bytes.empty() || (least == type.least_positive() && largest == type.largest())) return;
  map_codes(scales, [&](Code code) {
    if (type.is_nan(code) || type.decode(code) == 0) return code;
    Code size = type.magnitude(code);
    while (size > largest) size -= type.codes_per_octave();
    while (size < least) size = type.encode(2 * type.decode(size));
    return std::min(size, largest) | (code & type.sign_bit());
  });
}

Problem make_problem(const Shape& shape, const ValueRecipe& recipe, const Contract& contract) {
  const Formats formats = recipe.formats.value_or(contract.operands.front());
  const PatternRow& pattern = row_of(recipe.pattern);
  const bool is_direct = pattern.carry == Carry::kDirect;
  Draft draft{is_direct ? Problem(shape, formats) : values::blank_sketch(shape, formats), contract, recipe,
              Rng(recipe.seed)};
  Problem& problem = draft.problem;
  problem.output = recipe.output;
  pattern.fill(draft);
  if (!is_direct) values::carry_over(draft, pattern.carry, shape.n, formats);
  if (!draft.alpha_is_set) problem.alpha = draw_alpha(draft);
  const bool keeps_signs =
      contains(std::array{Pattern::kScaleCycle, Pattern::kNanScales, Pattern::kContest}, recipe.pattern);
  for (Operand* operand : {&problem.a, &problem.b}) {
    keep_scales_inside(operand->scales, contract);
    if (contract.signed_scales && !keeps_signs && draft.rng.one_in(4)) values::draw_signs(operand->scales, draft.rng);
    operand->values.clear_spare_places();
  }
  seal_values(problem, recipe.pattern);
  return std::move(problem);
}

}  // namespace fp4check
