// Weights that are dequantised to 16 bits. That is exact until alpha goes into them.
#include <cmath>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

// Which products are rounded, and to what.
struct Dequantising {
  OutputType type;
  bool rounds_scale, rounds_weight;

  double weight(double value, double scale, double alpha) const {
    const double product = value * (rounds_scale ? rounded(scale * alpha, type) : scale * alpha);
    return rounds_weight ? rounded(product, type) : product;
  }

  // Whether that output is what adding such terms in fp32 can give.
  bool gives(const Problem& problem, std::int64_t index, OutputBits bits) const {
    const auto [row, token, batch] = problem.shape.output_at(index);
    double sum = 0, magnitude = 0, terms = 0;
    for (std::int64_t j = 0; j < problem.shape.k; ++j) {
      const double term = weight(problem.a.value(row, j, batch), problem.a.scale_at(row, j, batch), problem.alpha) *
                          problem.b.element(token, j, batch);
      sum += term;
      magnitude += std::abs(term);
      terms += term != 0 ? 1 : 0;
    }
    const double error = (terms + 3) * 0x1p-23 * magnitude, got = decode(bits, problem.output);
    return got >= rounded(sum - error, problem.output) && got <= rounded(sum + error, problem.output);
  }
};

}  // namespace

std::optional<std::string> describe_dequantising(const Probe& probe) {
  constexpr int kWitnesses = 24;
  constexpr std::int64_t kMostTerms = 1 << 18;
  if (probe.problem().alpha == 1 || probe.problem().shape.terms() > kMostTerms) return std::nullopt;
  std::vector<Dequantising> ways;
  for (const OutputType type : {OutputType::kBf16, OutputType::kF16})
    ways.insert(ways.end(), {{type, false, true}, {type, true, false}, {type, true, true}});
  const auto keep_those_that_give = [&](const Problem& problem, const std::vector<OutputBits>& outputs) {
    for (std::int64_t index = 0; index < std::ssize(outputs); ++index)
      std::erase_if(ways, [&](const Dequantising& way) { return !way.gives(problem, index, outputs[index]); });
  };
  keep_those_that_give(probe.problem(), probe.trial().observation.outputs);
  for (int seed = 0; seed < kWitnesses; ++seed) {
    if (ways.empty() || probe.out_of_work()) return std::nullopt;
    Call call = probe.context().refill(probe.call(), probe.problem().shape, Pattern::kDense, seed);
    // Under any one alpha, the ways may agree by chance.
    call.problem.alpha = std::copysign(0.51F + 0.0197F * static_cast<float>(seed), call.problem.alpha);
    probe.context().judge.convention().fit(call.problem);
    keep_those_that_give(call.problem, probe.context().observe(call).outputs);
  }
  if (ways.empty()) return std::nullopt;
  const Dequantising& way = ways.front();
  return fmt::format("each {0} times alpha is rounded to {1}, which needs accumulate = \"{1}\"",
                     way.rounds_scale ? "scale" : "weight", way.type == OutputType::kF16 ? "fp16" : "bf16");
}

}  // namespace fp4check::diagnosis
