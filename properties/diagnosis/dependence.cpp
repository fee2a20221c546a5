// Results that depend on more than the call's arguments.
#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/machine.hpp"
#include "base/text.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

bool fits(const Scene& scene, const Problem& supposed) {
  const std::vector<Allowance> allowances = allowances_for(supposed, scene.lab.contract().accumulate, usable_cores());
  const std::vector<OutputBits>& outputs = scene.failure.trial.observation.outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!allowances[i].accepts(decode(outputs[i], supposed.output))) return false;
  }
  return true;
}

// The fewest of the earlier call's inputs that, put in place of this call's, give what the kernel gave.
std::vector<std::string> stale_inputs(const Scene& scene, const Problem& earlier, const Problem& now) {
  constexpr unsigned kAlphaBit = 1U << kInputRoles.size();
  std::vector<std::string> fewest;
  for (unsigned stale = 1; stale < 2 * kAlphaBit; ++stale) {
    if (!fewest.empty() && std::popcount(stale) >= std::ssize(fewest)) continue;
    Problem supposed = now;
    std::vector<std::string> names;
    for (const Role role : kInputRoles) {
      if ((stale >> index_of(role) & 1U) == 0) continue;
      matrix_of(supposed, role) = matrix_of(earlier, role);
      names.emplace_back(name_of(role));
    }
    if ((stale & kAlphaBit) != 0) {
      supposed.alpha = earlier.alpha;
      names.emplace_back("alpha");
    }
    if (fits(scene, supposed)) fewest = names;
  }
  return fewest;
}

Diagnosis explain_earlier_calls(const Scene& scene) {
  const Failure& failure = scene.failure;
  const Call& earlier = failure.calls.calls.front();
  const Call& now = failure.call();
  const bool alike = earlier.problem.shape == now.problem.shape;
  if (alike && failure.trial.symptom == Symptom::kWrongOutput) {
    const std::vector<std::string> stale = stale_inputs(scene, earlier.problem, now.problem);
    if (!stale.empty()) {
      return {"state",
              {{kEarlierCalls}},
              fmt::format("it uses the earlier call's {}: a stale cache hides new contents{}", joined_with_and(stale),
                          earlier.placement == now.placement ? " at the same addresses" : "")};
    }
  }
  std::string other = alike ? "of the same shape" : "of shape " + to_string(earlier.problem.shape);
  if (alike && earlier.placement != now.placement) other += " with other strides";
  const std::string effect =
      failure.trial.symptom == Symptom::kWrongOutput ? "it gives wrong outputs" : explain_ending(scene).text;
  return {"state",
          {{kEarlierCalls}},
          fmt::format("something is left over from an earlier call: after one {}, {}", other, effect)};
}

Diagnosis results_vary() {
  return {"state",
          {{kChance}},
          "equal calls give different results, some of them wrong, as a race or a hidden counter would"};
}

}  // namespace

// A race may lose every time, and then any experiment on it would be read wrongly.
Explanation explain_varying(const Probe& probe) {
  constexpr double kRoundingShare = 0x1p-6;  // An order of summation that varies is no fault.
  const Allowance& allowance = probe.trial().allowances[probe.index()];
  if (allowance.evidence == Evidence::kNone) return std::nullopt;
  Lab& lab = probe.scene().lab;
  const Image image = make_image(probe.call(), lab.convention());
  const int runs = image.shape.elements() > (1 << 23) ? 2 : 6;
  std::optional<double> first;
  for (int run = 0; run < runs; ++run) {
    const Observation observation = lab.observe(image);
    if (observation.ending != Ending::kReturned) return std::nullopt;
    const double output = decode(observation.outputs[probe.index()], image.output);
    if (!first) first = output;
    if (std::abs(output - *first) > allowance.high - allowance.low + kRoundingShare * std::abs(*first))
      return results_vary();
  }
  return std::nullopt;
}

Diagnosis explain_dependence(const Scene& scene) {
  const Failure& failure = scene.failure;
  if (failure.dependence == Dependence::kEarlierCalls) return explain_earlier_calls(scene);
  if (failure.dependence == Dependence::kFirstCall) {
    return {"state",
            {{kFirstCall}},
            "the first call in a process fails, and later equal ones do not: its set-up comes too late"};
  }
  const bool seen_once = failure.dependence == Dependence::kUnknown;
  if (failure.trial.symptom != Symptom::kWrongOutput) {
    Diagnosis diagnosis = explain_ending(scene);
    diagnosis.text += seen_once ? "; this was seen once and did not come again" : "; equal calls do not always do so";
    return diagnosis;
  }
  if (seen_once)
    return {"state", {{kChance}}, "unexplained: an output was wrong once, and not when the call was made again"};
  return results_vary();
}

}  // namespace fp4check::diagnosis
