// Alpha, the last rounding, overflow and narrow accumulators.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "properties/diagnosis/probe.hpp"
#include "properties/resize.hpp"

namespace fp4check::diagnosis {
namespace {

using Size = std::int64_t;

constexpr double kFp16Max = format_of(OutputType::kF16).max_finite;

double rounded(double value, OutputType type) { return decode(round_to_output(value, type), type); }
double real_value(Size term_units) { return std::ldexp(static_cast<double>(term_units), -kTermFractionBits); }

// The neighbour of `value` in the output type that lies toward zero, or away from it.
double directed(double value, OutputType type, bool away) {
  const OutputBits nearest = round_to_output(value, type);
  const double size = std::abs(decode(nearest, type));
  if (away) return decode(size < std::abs(value) ? nearest + 1 : nearest, type);
  return decode(size > std::abs(value) ? nearest - 1 : nearest, type);
}

// A way to get from the exact sum to an output.
struct Model {
  std::string_view property, cause, text;
  double (*predict)(double sum, double alpha, OutputType type);
};

constexpr auto kModels = std::to_array<Model>({
    {"equivalence", "alpha", "alpha is ignored",
     [](double sum, double, OutputType type) { return rounded(sum, type); }},
    {"equivalence", "alpha", "the sum is divided by alpha, not multiplied",
     [](double sum, double alpha, OutputType type) { return rounded(sum / alpha, type); }},
    {"equivalence", "alpha", "alpha is applied twice",
     [](double sum, double alpha, OutputType type) { return rounded(sum * alpha * alpha, type); }},
    {"equivalence", "alpha", "alpha's sign is lost",
     [](double sum, double alpha, OutputType type) { return rounded(sum * std::abs(alpha), type); }},
    {"equivalence", "alpha", "alpha is rounded to fp16",
     [](double sum, double alpha, OutputType type) { return rounded(sum * rounded(alpha, OutputType::kF16), type); }},
    {"equivalence", "alpha", "alpha is rounded to bf16",
     [](double sum, double alpha, OutputType type) { return rounded(sum * rounded(alpha, OutputType::kBf16), type); }},
    {"equivalence", "type", "the output is written in fp16's encoding",
     [](double sum, double alpha, OutputType type) {
       return decode(round_to_output(sum * alpha, OutputType::kF16), type);
     }},
    {"equivalence", "type", "the output is written in bf16's encoding",
     [](double sum, double alpha, OutputType type) {
       return decode(round_to_output(sum * alpha, OutputType::kBf16), type);
     }},
    {"equivalence", "rounding", "an output that should be infinite saturates at the largest number",
     [](double sum, double alpha, OutputType type) {
       return std::clamp(rounded(sum * alpha, type), -format_of(type).max_finite, format_of(type).max_finite);
     }},
    {"equivalence", "rounding", "subnormal outputs are flushed to zero",
     [](double sum, double alpha, OutputType type) {
       const double output = rounded(sum * alpha, type);
       return std::abs(output) < std::ldexp(1.0, format_of(type).min_exponent) ? 0 : output;
     }},
    {"equivalence", "rounding", "the output rounds ties away from zero, not to even",
     [](double sum, double alpha, OutputType type) { return rounded(sum * alpha * (1 + 0x1p-50), type); }},
    {"equivalence", "rounding", "the output is rounded toward zero, not to nearest",
     [](double sum, double alpha, OutputType type) { return directed(sum * alpha, type, false); }},
    {"equivalence", "rounding", "the output is rounded away from zero, not to nearest",
     [](double sum, double alpha, OutputType type) { return directed(sum * alpha, type, true); }},
    {"overflow", "fp16 sum", "the sum passes through fp16 before alpha is applied",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum, OutputType::kF16) * alpha, type); }},
    {"equivalence", "rounding", "the result is rounded to fp16 on its way to the output",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum * alpha, OutputType::kF16), type); }},
    {"equivalence", "rounding", "the result is rounded to bf16 on its way to the output",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum * alpha, OutputType::kBf16), type); }},
    {"equivalence", "rounding", "the result is rounded twice, first to fp32",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum * alpha, OutputType::kF32), type); }},
    {"equivalence", "rounding", "the sum is rounded to fp32 before alpha is applied, which rounds twice",
     [](double sum, double alpha, OutputType type) { return rounded(rounded(sum, OutputType::kF32) * alpha, type); }},
    {"equivalence", "rounding", "the result is rounded twice, first to fp64",
     [](double sum, double alpha, OutputType type) { return rounded(sum * alpha, type); }},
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
  const RowTerms terms = fast_row_terms(view_of(problem))[probe.index()];
  const bool exact =
      allowance_for(terms, {probe.scene().lab.contract().accumulate, OutputType::kF32}).evidence == Evidence::kExact;
  if (exact && !terms.nan)
    samples.push_back({real_value(terms.sum), decode(outputs[probe.index()], problem.output), problem.alpha});
}

// One case fits several models by chance, so others are gathered at the same shape.
void add_witnesses(const Probe& probe, std::vector<Sample>& samples) {
  constexpr int kWitnesses = 60;
  const Scene& scene = probe.scene();
  // Only an exact kernel is held to one result under an alpha with many bits.
  const float other_alpha = scene.lab.contract().accumulate == Accumulator::kExact ? 0.7F : 0.75F;
  for (int seed = 0; seed < kWitnesses && !probe.out_of_time(); ++seed) {
    const Pattern pattern = std::array{Pattern::kDense, Pattern::kOneHot, Pattern::kTies, Pattern::kCancel}[seed % 4];
    Call call = with_new_values(probe.call(), probe.problem().shape, pattern, seed, scene.lab.contract(), scene.known);
    // The failing alpha may have been chosen for the failing sum, and leave these ones without a bit to round.
    if (call.problem.alpha != 1 && seed % 3 == 0) call.problem.alpha = std::copysign(other_alpha, call.problem.alpha);
    if (call.problem.alpha != 1 && seed % 3 == 1) call.problem.alpha *= 0.25F;
    add_samples(probe, call, scene.lab.observe(make_image(call, scene.lab.protocol())).outputs, samples);
  }
}

bool predicts(const Model& model, const Sample& sample, OutputType type) {
  const double predicted = model.predict(sample.sum, sample.alpha, type);
  if (same(predicted, sample.output)) return true;
  // Where alpha is no power of two, sound arithmetic has roundings of its own.
  int exponent = 0;
  const bool inexact = model.cause == "alpha" && std::abs(std::frexp(sample.alpha, &exponent)) != 0.5F;
  const int slack_bits = type == OutputType::kF32 ? -21 : 1 - format_of(type).precision;
  return inexact && std::abs(predicted - sample.output) <= std::ldexp(std::abs(predicted), slack_bits);
}

// A model has to account for the failure, not merely agree with it as the right arithmetic nearly does.
bool accounts_for(const Model& model, const Probe& probe, const Sample& failing) {
  if (failing.alpha == 1 && model.text.find("alpha") != std::string_view::npos) return false;
  return !same(model.predict(failing.sum, failing.alpha, probe.problem().output), probe.answer());
}

struct Block {
  double dot, sfa, sfb;
};

std::vector<Block> blocks_of(const Probe& probe) {
  const Problem& problem = probe.problem();
  std::vector<Block> blocks(problem.shape.blocks());
  for (Size j = 0; j < problem.shape.k; ++j) {
    Block& block = blocks[j / kBlockSize];
    block.dot += decode(value_at(problem.a.row(probe.row(), probe.batch()), j)) *
                 decode(value_at(problem.b.row(0, probe.batch()), j));
    block.sfa = decode(E4m3{problem.sfa.row(probe.row(), probe.batch())[j / kBlockSize]});
    block.sfb = decode(E4m3{problem.sfb.row(0, probe.batch())[j / kBlockSize]});
  }
  return blocks;
}

}  // namespace

Explanation explain_alpha_or_rounding(const Probe& probe) {
  const OutputType type = probe.problem().output;
  std::vector<Sample> samples;
  add_samples(probe, probe.call(), probe.trial().observation.outputs, samples);
  const auto fits = [&](const Model& model) {
    return !samples.empty() && accounts_for(model, probe, samples.front()) &&
           std::ranges::all_of(samples, [&](const Sample& sample) { return predicts(model, sample, type); });
  };
  if (std::ranges::none_of(kModels, fits)) return std::nullopt;
  const bool ignores_this_alpha = fits(kModels.front());
  add_witnesses(probe, samples);
  const auto model = std::ranges::find_if(kModels, fits);
  if (model != kModels.end())
    return Diagnosis{std::string(model->property), {std::string(model->cause)}, std::string(model->text)};
  if (!ignores_this_alpha || probe.got() == 0) return std::nullopt;
  return Diagnosis{"equivalence", {"alpha"}, fmt::format("an alpha of {} is ignored", number(probe.problem().alpha))};
}

Explanation explain_non_finite(const Probe& probe) {
  const Problem& problem = probe.problem();
  if (std::isnan(probe.answer())) {
    return Diagnosis{
        "equivalence", {"nan lost"}, "a NaN scale does not reach the output when its block's values are zero"};
  }
  if (std::isfinite(probe.got())) return std::nullopt;
  const auto holds_nan = [](const ByteMatrix& scales) {
    return std::ranges::any_of(scales.bytes, [](std::uint8_t byte) { return is_nan(E4m3{byte}); });
  };
  if (holds_nan(problem.sfa) || holds_nan(problem.sfb)) {
    return Diagnosis{"equivalence", {"nan leak"}, "a NaN scale of another row or batch makes this output NaN"};
  }
  // An overflow goes away when the scales are small.
  Call small = probe.call();
  for (const Role role : kScaleRoles) std::ranges::fill(matrix_of(small.problem, role).bytes, to_e4m3(0x1p-6F).bits);
  const std::optional<double> calm = probe.measure(small);
  if (!calm || !std::isfinite(*calm)) return std::nullopt;

  const auto overflow = [&](std::string_view cause, const std::string& text) {
    return Diagnosis{
        "overflow",
        {std::string(cause)},
        fmt::format("{}, so it gives {} where the answer is {}", text, number(probe.got()), number(probe.answer()))};
  };
  for (const Block& block : blocks_of(probe)) {
    if (std::abs(block.sfa * block.sfb) > kFp16Max) {
      return overflow("scale product", fmt::format("scale product overflows fp16: {} * {} is past 65504",
                                                   number(block.sfa), number(block.sfb)));
    }
    for (const auto& [name, scale] : {std::pair("sfa", block.sfa), std::pair("sfb", block.sfb)}) {
      if (std::abs(block.dot * scale) <= kFp16Max) continue;
      return overflow("block product",
                      fmt::format("a block's dot product times {} overflows fp16: {} * {} is past 65504", name,
                                  number(block.dot), number(scale)));
    }
  }
  const bool large = real_value(fast_row_terms(view_of(problem))[probe.index()].magnitude) > kFp16Max;
  return large ? overflow("fp16 sum", "a partial sum overflows fp16")
               : overflow("overflow", "something overflows on the way");
}

Explanation explain_shortcut(const Probe& probe) {
  const std::vector<Block> blocks = blocks_of(probe);
  const auto gives = [&](const std::function<double(Size, const Block&)>& dot_of) {
    double sum = 0;
    for (Size s = 0; s < std::ssize(blocks); ++s) sum += dot_of(s, blocks[s]) * blocks[s].sfa * blocks[s].sfb;
    return rounded(sum * probe.problem().alpha, probe.problem().output) == probe.got();
  };
  for (int bits = 7; bits <= 11; ++bits) {  // Of the dot product in quarters.
    for (const double limit : {std::ldexp(0.25, bits), std::ldexp(0.25, bits) - 0.25}) {
      if (!gives([limit](Size, const Block& block) { return std::clamp(block.dot, -limit, limit); })) continue;
      return Diagnosis{"overflow", {"saturates"}, fmt::format("a block's dot product saturates at {}", number(limit))};
    }
  }
  for (Size skipped = 0; skipped < std::ssize(blocks) && !probe.out_of_time(); ++skipped) {
    if (blocks[skipped].dot == 0 ||
        !gives([skipped](Size s, const Block& block) { return s == skipped ? 0 : block.dot; }))
      continue;
    if (probe.measure(probe.one_term(skipped * kBlockSize)) != 1) continue;
    return Diagnosis{
        "equivalence",
        {"skipped"},
        fmt::format(
            "block {} is left out for these values and scales but not for all, as by a shortcut on zeros or repeats",
            skipped)};
  }
  return std::nullopt;
}

Explanation explain_precision(const Probe& probe) {
  const Problem& problem = probe.problem();
  const RowTerms terms = fast_row_terms(view_of(problem))[probe.index()];
  const double error = std::abs(probe.got() / problem.alpha - real_value(terms.sum));
  const double kept_bits = std::log2(real_value(terms.magnitude) / error);
  constexpr double kLeastBits = 6;  // No floating-point format in use keeps fewer.
  if (!(kept_bits >= kLeastBits)) return std::nullopt;
  // Rounding, unlike a wrong term, leaves each term right by itself.
  for (const Size column : probe.suspect_columns()) {
    if (probe.measure(probe.one_term(column)) != 1) return std::nullopt;
  }
  const auto needed = std::bit_width(static_cast<std::uint64_t>(terms.magnitude >> terms.grain));
  return Diagnosis{
      "equivalence",
      {"precision", "rounding", "fp16 sum"},
      fmt::format("the result is rounded on the way: its terms span {} bits, and the error is 2^-{:.0f} of their size, "
                  "more than accumulate = \"{}\" allows",
                  needed, kept_bits, name_of(probe.scene().lab.contract().accumulate))};
}

}  // namespace fp4check::diagnosis
