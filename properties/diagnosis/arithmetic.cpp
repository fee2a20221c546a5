// Overflow and narrow accumulators.
#include <fmt/core.h>

#include <cmath>

#include "base/wording.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

constexpr double kFp16Max = format_of(OutputType::kF16).max_finite;

// One small term under the least scales whose product is past fp16. Nothing else overflows there.
bool overflows_at_scale_product(const Probe& probe) {
  if (!probe.problem().b.format->has_scales) return false;
  const std::int64_t column = probe.suspect_columns().front();
  Call call = probe.blank();
  for (Operand* operand : {&call.problem.a, &call.problem.b}) {
    operand->values.set_column(column, operand->format->value.encode(0.5));
    operand->scales.set_column(column / operand->format->block_size, operand->format->scale.encode(256));
  }
  const std::optional<double> seen = probe.measure(call);
  return seen && !std::isfinite(*seen);
}

// The most bits that rounded sums could have and give all the wrong outputs of this trial; 0 if none could.
int bits_kept(const Call& call, const Trial& trial) {
  const std::vector<RowTerms> terms = fast_row_terms(view_of(call.problem));
  const OutputType type = call.problem.output;
  for (const int bits : {24, 20, 16, 11, 8}) {
    const auto fits = [&](std::int64_t index) {
      return narrow_sums_allow(bits, terms[index], call.problem.alpha, type,
                               decode(trial.observation.outputs[index], type));
    };
    if (std::ranges::all_of(trial.wrong, fits)) return bits;
  }
  return 0;
}

// The same at worst, over the failing call and others of its shape. 0 if most of those are off by more than rounding.
int bits_kept_on_other_inputs(const Probe& probe) {
  constexpr int kWitnesses = 24;
  int bits = bits_kept(probe.call(), probe.trial());
  int against = 0;
  for (int seed = 0; seed < kWitnesses && bits > 0 && !probe.out_of_work(); ++seed) {
    const Pattern pattern = std::array{Pattern::kDense, Pattern::kAbsorb, Pattern::kTies}[seed % 3];
    const Call call = probe.context().refill(probe.call(), probe.problem().shape, pattern, seed);
    const Trial trial = probe.context().judge.run(call);
    if (trial.symptom != Symptom::kWrongOutput) continue;
    const int kept = bits_kept(call, trial);
    if (kept == 0) ++against;
    if (kept > 0) bits = std::min(bits, kept);
  }
  return against > kWitnesses / 2 ? 0 : bits;
}

}  // namespace

Explanation explain_non_finite(const Probe& probe) {
  const Problem& problem = probe.problem();
  if (std::isnan(probe.answer())) {
    return diagnosed("equivalence", {kNanLost},
                     "a NaN scale does not reach the output when its block's values are zero");
  }
  if (std::isfinite(probe.got())) return std::nullopt;
  const auto holds_nan = [](const CodeMatrix& scales) {
    return std::ranges::any_of(scales.distinct_codes(), [&](Code code) { return scales.type->is_nan(code); });
  };
  if (holds_nan(problem.a.scales) || holds_nan(problem.b.scales)) {
    return diagnosed("equivalence", {kNanLeaks}, "a NaN scale of another row, token or batch makes this output NaN");
  }
  // An overflow goes away when the scales are small.
  Call small = probe.call();
  for (Operand* operand : {&small.problem.a, &small.problem.b}) {
    const ElementType& type = operand->format->scale;
    operand->scales.fill(
        std::max(type.power_of_two(kE4m3.least_normal_exponent()), probe.contract().least_scale(type)));
  }
  const std::optional<double> small_result = probe.measure(small);
  if (!small_result || !std::isfinite(*small_result)) return std::nullopt;

  const auto overflow = [&](Cause::Kind cause, const std::string& text) {
    return diagnosed("overflow", {cause}, "{}, so it gives {} where the answer is {}", text, number(probe.got()),
                     number(probe.answer()));
  };
  for (const Block& block : probe.blocks_of(problem)) {
    if (std::abs(block.sfa * block.sfb) > kFp16Max && overflows_at_scale_product(probe)) {
      return overflow(kScaleProduct, fmt::format("scale product overflows fp16: {} * {} is past 65504",
                                                 number(block.sfa), number(block.sfb)));
    }
    for (const auto& [name, scale] : {std::pair("sfa", block.sfa), std::pair("sfb", block.sfb)}) {
      if (std::abs(block.dot * scale) <= kFp16Max) continue;
      return overflow(kBlockProduct, fmt::format("a block's dot product times {} overflows fp16: {} * {} is past 65504",
                                                 name, number(block.dot), number(scale)));
    }
  }
  const bool large = probe.terms_of(problem).magnitude > kFp16Max;
  return large ? overflow(kFp16Sum, "a partial sum overflows fp16")
               : overflow(kOverflow, "something overflows on the way");
}

Explanation explain_precision(const Probe& probe) {
  const Problem& problem = probe.problem();
  const RowTerms terms = probe.terms_of(problem);
  const double error = std::abs(probe.got() / problem.alpha - terms.sum);
  const double kept_bits = std::log2(terms.magnitude / error);
  constexpr double kLeastBits = 6;  // No floating-point format in use keeps fewer.
  if (!(kept_bits >= kLeastBits)) return std::nullopt;
  // Rounding, unlike a wrong term, leaves each term right by itself.
  for (const std::int64_t column : probe.suspect_columns()) {
    if (probe.measure(probe.one_term(column)) != 1) return std::nullopt;
  }
  const int bits = bits_kept_on_other_inputs(probe);
  if (bits == 0) return std::nullopt;

  const std::int64_t roundings = probe.contract().output_roundings;
  const int needed = exponent_of(terms.grains()) + 1;
  const std::string in_general = fmt::format(
      "the result is rounded on the way: its terms span {}, and the error is 2^-{:.0f} of their size, "
      "more than accumulate = \"{}\" allows{}",
      counted(needed, "bit"), kept_bits, name_of(probe.contract().accumulate),
      roundings > 1 ? fmt::format(" with output_roundings = {}", roundings) : "");
  return Diagnosis{"equivalence",
                   {precision_cause(bits)},
                   describe_dequantising(probe).value_or(in_general),
                   FaultModel{FaultModel::Kind::kNarrowSums, static_cast<double>(bits)}};
}

}  // namespace fp4check::diagnosis
