// Alpha and the last rounding.

#include <cmath>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

// The neighbour of `value` in the output type that lies toward zero, or away from it.
double directed(double value, OutputType type, bool away) {
  const OutputBits nearest = round_to_output(value, type);
  const double size = std::abs(decode(nearest, type));
  if (away) return decode(size < std::abs(value) ? nearest + 1 : nearest, type);
  return decode(size > std::abs(value) ? nearest - 1 : nearest, type);
}

// A way to get from the exact sum to an output.
struct Model {
  Cause::Kind kind;
  std::string_view detail, text;
  OutputRule predict;
  int bits = 0;  // Of the format that it rounds through, if any.

  Cause cause() const { return {kind, {}, std::string(detail)}; }
};

constexpr Model kIgnoresAlpha{kAlpha, "ignored", "alpha is ignored",
                              [](double sum, double, OutputType type) { return rounded(sum, type); }};

// The first that fits is taken. All compute in fp64, so the model with no other fault than that has to come first.
constexpr auto kModels = std::to_array<Model>({
    {kRounding, "through_f64", "the result is rounded twice, first to fp64",
     [](double sum, double alpha, OutputType type) { return rounded(sum * alpha, type); }},
    kIgnoresAlpha,
    {kAlpha, "divided", "the sum is divided by alpha, not multiplied",
     [](double sum, double alpha, OutputType type) { return rounded(sum / alpha, type); }},
    {kAlpha, "twice", "alpha is applied twice",
     [](double sum, double alpha, OutputType type) { return rounded(sum * alpha * alpha, type); }},
    {kAlpha, "sign_lost", "alpha's sign is lost",
     [](double sum, double alpha, OutputType type) { return rounded(sum * std::abs(alpha), type); }},
    {kAlpha, "in_f16", "alpha is rounded to fp16",
     [](double sum, double alpha, OutputType type) { return rounded(sum * rounded(alpha, OutputType::kF16), type); }},
    {kAlpha, "in_bf16", "alpha is rounded to bf16",
     [](double sum, double alpha, OutputType type) { return rounded(sum * rounded(alpha, OutputType::kBf16), type); }},
    {kOutputEncoding, "f16", "the output is written in fp16's encoding",
     [](double sum, double alpha, OutputType type) {
       return decode(round_to_output(sum * alpha, OutputType::kF16), type);
     }},
    {kOutputEncoding, "bf16", "the output is written in bf16's encoding",
     [](double sum, double alpha, OutputType type) {
       return decode(round_to_output(sum * alpha, OutputType::kBf16), type);
     }},
    {kRounding, "saturates", "an output that should be infinite saturates at the largest number",
     [](double sum, double alpha, OutputType type) {
       return std::clamp(rounded(sum * alpha, type), -format_of(type).max_finite, format_of(type).max_finite);
     }},
    {kRounding, "flushed", "subnormal outputs are flushed to zero",
     [](double sum, double alpha, OutputType type) {
       const double output = rounded(sum * alpha, type);
       return std::abs(output) < std::ldexp(1.0, format_of(type).min_exponent) ? 0 : output;
     }},
    {kRounding, "underflows", "a result below the output's least subnormal becomes zero, though it should round up",
     [](double sum, double alpha, OutputType type) {
       return std::abs(sum * alpha) < decode(OutputBits{1}, type) ? 0 : rounded(sum * alpha, type);
     }},
    {kRounding, "ties_away", "the output rounds ties away from zero, not to even",
     [](double sum, double alpha, OutputType type) { return rounded(sum * alpha * (1 + 0x1p-50), type); }},
    {kRounding, "toward_zero", "the output is rounded toward zero, not to nearest",
     [](double sum, double alpha, OutputType type) { return directed(sum * alpha, type, false); }},
    {kRounding, "away_from_zero", "the output is rounded away from zero, not to nearest",
     [](double sum, double alpha, OutputType type) { return directed(sum * alpha, type, true); }},
    {kFp16Sum, "before_alpha", "the sum passes through fp16 before alpha is applied",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum, OutputType::kF16) * alpha, type); },
     11},
    {kRounding, "through_f16", "the result is rounded to fp16 on its way to the output",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum * alpha, OutputType::kF16), type); },
     11},
    {kRounding, "through_bf16", "the result is rounded to bf16 on its way to the output",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum * alpha, OutputType::kBf16), type); },
     8},
    {kRounding, "through_f32", "the result is rounded twice, first to fp32",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum * alpha, OutputType::kF32), type); },
     24},
    {kRounding, "f32_before_alpha", "the sum is rounded to fp32 before alpha is applied, which rounds twice",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum, OutputType::kF32) * alpha, type); },
     24},
    {kRounding, "cast_before_alpha",
     "the sum is rounded to the output type before alpha is applied, which needs output_roundings = 2",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum, type) * alpha, type); }},
});

// An output whose sum no sound accumulator can have changed.
struct Sample {
  double sum, output;
  float alpha;
};

void add_samples(const Probe& probe, const Call& call, const std::vector<OutputBits>& outputs,
                 std::vector<Sample>& samples) {
  if (outputs.empty()) return;
  const Problem& problem = call.problem;
  const RowTerms terms = probe.terms_of(problem);
  const bool exact =
      allowance_for(terms, {{probe.contract().accumulate}, OutputType::kF32}).evidence == Evidence::kExact;
  if (exact && terms.is_finite())
    samples.push_back({terms.sum, decode(outputs[probe.index()], problem.output), problem.alpha});
}

void observe_sample(const Probe& probe, const Call& call, std::vector<Sample>& samples) {
  add_samples(probe, call, probe.context().observe(call).outputs, samples);
}

// One case fits several models by chance, so others are gathered at the same shape.
void add_witnesses(const Probe& probe, std::vector<Sample>& samples) {
  constexpr int kWitnesses = 60;
  // Only an exact kernel is held to one result under an alpha with many bits.
  const float other_alpha = probe.contract().accumulate == Accumulator::kExact ? 0.7F : 0.75F;
  for (int seed = 0; seed < kWitnesses && !probe.out_of_work(); ++seed) {
    const Pattern pattern = std::array{Pattern::kDense, Pattern::kOneHot, Pattern::kTies, Pattern::kCancel}[seed % 4];
    Call call = probe.context().refill(probe.call(), probe.problem().shape, pattern, seed);
    // The failing alpha may have been chosen for the failing sum, and leave these ones without a bit to round.
    if (call.problem.alpha != 1 && seed % 3 == 0) call.problem.alpha = std::copysign(other_alpha, call.problem.alpha);
    if (call.problem.alpha != 1 && seed % 3 == 1) call.problem.alpha *= 0.25F;
    observe_sample(probe, call, samples);
  }
}

// Few sums show where an exact kernel rounds. The failing one does, under alphas that bring it beside a tie or
// beside a number of the output type.
void add_near_ties(const Probe& probe, std::vector<Sample>& samples) {
  constexpr int kTargets = 40;
  const Contract& contract = probe.contract();
  const double sum = samples.front().sum;
  if (contract.accumulate != Accumulator::kExact || !contract.alpha || sum == 0) return;
  Call call = probe.call();
  for (int t = 0; t < kTargets && !probe.out_of_work(); ++t) {
    const double target = 1 + std::ldexp(3 * t + 1, -format_of(call.problem.output).precision);
    call.problem.alpha = static_cast<float>(std::copysign(target / sum, probe.problem().alpha));
    observe_sample(probe, call, samples);
  }
}

bool predicts(const Model& model, const Sample& sample, const Probe& probe) {
  const OutputType type = probe.problem().output;
  const double predicted = model.predict(sample.sum, sample.alpha, type);
  if (same(predicted, sample.output)) return true;
  if (std::isinf(predicted)) return false;  // Its slack would take in every output.
  if (probe.contract().accumulate == Accumulator::kExact) return false;
  // Where alpha is no power of two, sound arithmetic has roundings of its own.
  int exponent = 0;
  const bool inexact = model.kind == kAlpha && std::abs(std::frexp(sample.alpha, &exponent)) != 0.5F;
  const double slack = probe.contract().is_narrow() ? two_to(2 - probe.contract().rounding().precision(type)) : 0x1p-21;
  const double lesser = model.predict(sample.sum * (1 - slack), sample.alpha, type);
  const double greater = model.predict(sample.sum * (1 + slack), sample.alpha, type);
  return inexact && sample.output >= std::min(lesser, greater) && sample.output <= std::max(lesser, greater);
}

// A model has to account for the failure, not merely agree with it as the right arithmetic nearly does.
bool accounts_for(const Model& model, const Probe& probe, const Sample& failing) {
  if (failing.alpha == 1 && model.text.find("alpha") != std::string_view::npos) return false;
  return !same(model.predict(failing.sum, failing.alpha, probe.problem().output), probe.answer());
}

Diagnosis diagnosis_of(const Model& model) {
  Diagnosis diagnosis{model.kind == kFp16Sum ? "overflow" : "equivalence", {model.cause()}, std::string(model.text)};
  // An accumulator of that format looks just so on a short row.
  if (model.bits != 0) diagnosis.causes.push_back(precision_cause(model.bits));
  // A wrong encoding is not monotonic in the sum, so no range of outputs could be predicted from it.
  if (model.kind != kOutputEncoding) diagnosis.model = {.kind = FaultModel::Kind::kOutputRule, .rule = model.predict};
  return diagnosis;
}

// The slack of `predicts` can hide a rounding of alpha. But under half the alpha, such a fault gives just half.
bool holds_when_halved(const Model& model, const Sample& failing, const Sample& halved, OutputType type) {
  const bool scales =
      model.predict(halved.sum, halved.alpha, type) == model.predict(failing.sum, failing.alpha, type) / 2;
  return model.kind != kAlpha || !scales || same(halved.output, failing.output / 2);
}

}  // namespace

Explanation explain_alpha_or_rounding(const Probe& probe) {
  const OutputType type = probe.problem().output;
  std::vector<Sample> samples;
  add_samples(probe, probe.call(), probe.trial().observation.outputs, samples);
  const auto fits = [&](const Model& model) {
    return !samples.empty() && accounts_for(model, probe, samples.front()) &&
           std::ranges::all_of(samples, [&](const Sample& sample) { return predicts(model, sample, probe); });
  };
  if (std::ranges::none_of(kModels, fits)) return std::nullopt;
  const bool ignores_this_alpha = fits(kIgnoresAlpha);
  Call half = probe.call();
  half.problem.alpha /= 2;
  std::vector<Sample> halved;
  if (probe.problem().alpha != 1) observe_sample(probe, half, halved);
  add_witnesses(probe, samples);
  add_near_ties(probe, samples);
  // Under an alpha of few bits, a model that rounds alpha is the right arithmetic. One of many bits tells them apart.
  std::vector<Sample> under_long_alphas;
  for (int step = 0; step < 8 && probe.problem().alpha != 1; ++step) {
    Call call = probe.call();
    // Every model that overflows there agrees on an infinity, so it also has to be right about where that begins.
    if (!std::isfinite(probe.got()))
      call.problem.alpha = std::ldexp(std::copysign(1.0F, call.problem.alpha), 2 * step + 1);
    call.problem.alpha *= 0.7F + 0.031F * static_cast<float>(step);
    observe_sample(probe, call, under_long_alphas);
  }
  const auto holds_for_long_alphas = [&](const Model& model) {
    return model.kind != kAlpha ||
           std::ranges::all_of(under_long_alphas, [&](const Sample& sample) { return predicts(model, sample, probe); });
  };
  const auto model = std::ranges::find_if(kModels, [&](const Model& one) {
    return fits(one) && holds_for_long_alphas(one) &&
           (halved.empty() || holds_when_halved(one, samples.front(), halved.front(), type));
  });
  if (model != kModels.end()) return diagnosis_of(*model);
  if (!ignores_this_alpha || probe.got() == 0) return std::nullopt;
  // If only some columns lack alpha, explain_weights will tell which.
  for (const Size column : {Size{0}, probe.problem().shape.k - 1}) {
    Call single = probe.one_term(column);
    single.problem.alpha = probe.problem().alpha;
    if (probe.measure(single) != 1.0 / probe.problem().alpha) return std::nullopt;
  }
  return diagnosed("equivalence", {kAlpha, {}, "some_ignored"}, "an alpha of {} is ignored",
                   number(probe.problem().alpha));
}

// An output at the end of its range fits many explanations about the sum, so this one comes before those.
Explanation explain_range(const Probe& probe) {
  const Problem& problem = probe.problem();
  if (problem.alpha == 1 || probe.out_of_work()) return std::nullopt;
  const auto format = format_of(problem.output);
  double size = std::abs(probe.terms_of(problem).sum * problem.alpha);
  // An alpha that overflows by itself spoils even a sum of zero.
  const bool is_spoilt = size == 0 && !std::isfinite(probe.got()) && std::abs(problem.alpha) > 1;
  if (is_spoilt) size = std::abs(problem.alpha);
  const bool is_tiny = size > 0 && size < std::ldexp(1.0, format.min_exponent);
  const bool is_huge = size > format.max_finite / 2;
  if (!is_tiny && !is_huge && !is_spoilt) return std::nullopt;
  Call moderate = probe.call();
  moderate.problem.alpha = std::ldexp(problem.alpha, -std::ilogb(size));
  if (!probe.is_right_in(moderate)) return std::nullopt;
  return diagnosed("equivalence", {kRounding, {}, "out_of_range"},
                   "the sum is right, but so {} an alpha or output is mishandled: all is well under an alpha of {}",
                   is_tiny ? "small" : "large", number(moderate.problem.alpha));
}

}  // namespace fp4check::diagnosis

fp4check::Causes fp4check::arithmetic_causes_in(std::string_view text) {
  for (const diagnosis::Model& model : diagnosis::kModels) {
    if (text.starts_with(model.text)) return diagnosis::diagnosis_of(model).causes;
  }
  return {};
}
