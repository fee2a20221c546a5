// Results that depend on more than the call's arguments.

#include <bit>
#include <cmath>

#include "base/machine.hpp"
#include "base/text.hpp"
#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

bool fits(const DiagnosisContext& context, const Problem& supposed) {
  const std::vector<Allowance> allowances =
      allowances_for(supposed, context.judge.contract().rounding(), usable_cores());
  const std::vector<OutputBits>& outputs = context.failure.trial.observation.outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!allowances[i].accepts(decode(outputs[i], supposed.output))) return false;
  }
  return true;
}

// The fewest of the earlier call's inputs that, put in place of this call's, give what the kernel gave.
std::vector<std::string> stale_inputs(const DiagnosisContext& context, const Problem& earlier, const Problem& now) {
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
    if (fits(context, supposed)) fewest = names;
  }
  return fewest;
}

Diagnosis explain_earlier_calls(const DiagnosisContext& context) {
  const Failure& failure = context.failure;
  const Call& earlier = failure.calls.calls.front();
  const Call& now = failure.call();
  const bool has_other_formats = earlier.problem.formats() != now.problem.formats();
  const bool alike = earlier.problem.shape == now.problem.shape && !has_other_formats;
  if (alike && failure.trial.symptom == Symptom::kWrongOutput) {
    const std::vector<std::string> stale = stale_inputs(context, earlier.problem, now.problem);
    if (!stale.empty()) {
      return diagnosed("state", {kEarlierCalls}, "it uses the earlier call's {}: a stale cache hides new contents{}",
                       joined_with_and(stale), earlier.placement == now.placement ? " at the same addresses" : "");
    }
  }
  std::string other = alike ? "of the same shape" : "of shape " + to_string(earlier.problem.shape);
  if (has_other_formats) other += " in " + to_string(earlier.problem.formats());
  if (alike && earlier.placement != now.placement) other += " with other strides";
  const std::string effect =
      failure.trial.symptom == Symptom::kWrongOutput ? "it gives wrong outputs" : explain_ending(context).text;
  // Where shrinking has left several, the first need not be the one that matters.
  const std::size_t count = failure.calls.calls.size() - 1;
  return diagnosed("state", {kEarlierCalls}, "something is left over from an earlier call: after {}, {}",
                   count == 1 ? "one " + other : fmt::format("{} others", count), effect);
}

Diagnosis results_vary() {
  return diagnosed("state", {kChance},
                   "equal calls give different results, some of them wrong, as a race or a hidden counter would");
}

}  // namespace

// A race can make a call fail every time with different outputs. This comes first, since that would mislead the rest.
Explanation explain_varying(const Probe& probe) {
  constexpr double kRoundingShare = 0x1p-6;  // An order of summation that varies is no fault.
  const Allowance& allowance = probe.trial().allowances[probe.index()];
  if (allowance.evidence == Evidence::kNone) return std::nullopt;
  const Image image = probe.context().image_of(probe.call());
  const int runs = image.shape.terms() > (1 << 23) ? 2 : 6;
  std::optional<double> first;
  for (int run = 0; run < runs; ++run) {
    const Observation observation = probe.context().judge.observe(image);
    if (observation.ending != Ending::kReturned) return std::nullopt;
    const double output = decode(observation.outputs[probe.index()], image.output);
    if (!first) first = output;
    if (std::abs(output - *first) > allowance.high - allowance.low + kRoundingShare * std::abs(*first))
      return results_vary();
  }
  return std::nullopt;
}

Diagnosis explain_dependence(const DiagnosisContext& context) {
  const Failure& failure = context.failure;
  if (failure.dependence == Dependence::kEarlierCalls) return explain_earlier_calls(context);
  if (failure.dependence == Dependence::kFirstCall) {
    const std::optional<Detection>& detection = failure.trial.observation.detection;
    return diagnosed("state", {kFirstCall},
                     "the first call in a process fails, and later equal ones do not: its set-up comes too late{}",
                     detection ? "; " + detection->text : "");
  }
  const bool seen_once = failure.dependence == Dependence::kUnknown;
  if (failure.trial.symptom != Symptom::kWrongOutput) {
    Diagnosis diagnosis = explain_ending(context);
    diagnosis.text += seen_once ? "; this was seen once and did not come again" : "; equal calls do not always do so";
    return diagnosis;
  }
  if (seen_once)
    return diagnosed("state", {kChance}, "unexplained: an output was wrong once, and not when the call was made again");
  return results_vary();
}

}  // namespace fp4check::diagnosis
