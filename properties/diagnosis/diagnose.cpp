#include "properties/diagnosis/diagnose.hpp"

#include <fmt/core.h>

#include "properties/diagnosis/probe.hpp"

namespace fp4check {
namespace diagnosis {
namespace {

Explanation first_that_fits(const Probe& probe) {
  // Each may rely on the ones before it having found nothing.
  for (const auto explain :
       {explain_unwritten, explain_alpha_or_rounding, explain_addressing, explain_padding, explain_decoding,
        explain_non_finite, explain_weights, explain_range, explain_other_outputs, explain_precision, explain_shortcut,
        explain_pair, explain_wrapping, explain_idle_inputs}) {
    if (Explanation explanation = explain(probe)) return explanation;
  }
  return std::nullopt;
}

std::string_view describe_breach(Rule rule) {
  if (rule == Rule::kRandomSigns) return "a dense row of random signs, which fp16 adds exactly, is wrong";
  if (rule == Rule::kContest) return "on the contest's own values, the error is past its rtol and atol";
  return rule == Rule::kMaxError ? "on ordinary data, the RMS error is past max_error"
                                 : "on ordinary data, the RMS error is more than adding in fp16 can cause";
}

// Whether the outputs follow what the harness left in shared memory.
bool reads_unwritten_shared_memory(const Scene& scene, const Call& call) {
  if (!scene.lab.device().has_shared_memory) return false;
  const auto outputs_with = [&](Poison poison) {
    Call poisoned = call;
    poisoned.placement.shared_memory = poison;
    return scene.lab.observe(make_image(poisoned, scene.lab.convention())).outputs;
  };
  const std::vector<OutputBits> with_zeros = outputs_with(Poison::kZero);
  // More than once, or a race could look the same.
  for (int round = 0; round < (scene.failure.dependence == Dependence::kNone ? 1 : 6); ++round) {
    const bool differs = outputs_with(Poison::kNan) != with_zeros || outputs_with(Poison::kLarge) != with_zeros;
    if (!differs || outputs_with(Poison::kZero) != with_zeros) return false;
  }
  return true;
}

Diagnosis explain_shared_memory(const Scene& scene, Call call) {
  Diagnosis diagnosis{"memory", {{kSharedMemory}}, "it reads shared memory that nothing wrote"};
  // The emulator knows where, and hands the same poison to a shuffle from an absent lane.
  const Observation seen =
      scene.lab.device().locates_poison ? scene.lab.observe(make_image(call, scene.lab.convention())) : Observation{};
  if (seen.ending == Ending::kReturned && !seen.message.empty()) diagnosis.text = seen.message;
  call.placement.shared_memory = Poison::kZero;
  const Shape shape = call.problem.shape;
  for (const Pattern pattern : {Pattern::kComb, Pattern::kDense}) {
    Trial trial = scene.lab.run(call);
    if (trial.symptom == Symptom::kWrongOutput) {
      if (const Explanation effect = first_that_fits(Probe(scene, call, std::move(trial)))) {
        diagnosis.text += "; if that holds zeros, " + effect->text;
        diagnosis.causes.insert(diagnosis.causes.end(), effect->causes.begin(), effect->causes.end());
      }
      break;
    }
    call = with_new_values(call, shape, pattern, 1, scene.lab.contract(), scene.known);  // Its own may all be zero.
  }
  return diagnosis;
}

Diagnosis explain_launch(const Scene& scene) {
  const Failure& failure = scene.failure;
  const Observation& observation = failure.trial.observation;
  if (failure.call().launch == Launch::kGraph) {
    if (observation.ending != Ending::kReturned)
      return {"graph", {{kGraph}}, "the call cannot be captured in a graph: " + observation.message};
    const std::string_view sign = failure.trial.wrote_outputs
                                      ? "gives wrong outputs, so something was fixed at capture or left out of it"
                                      : "writes no output, so the work is not on the caller's stream";
    return {"graph",
            {{failure.trial.wrote_outputs ? kGraph : kStream}},
            fmt::format("a graph replayed over new values {}", sign)};
  }
  return {
      "stream",
      {{kStream}},
      failure.trial.wrote_outputs
          ? "the work does not wait for earlier work on the caller's stream, and reads inputs that are not there yet"
          : "the work is not ordered on the caller's stream: when that stream is done, the outputs are not there"};
}

}  // namespace

Diagnosis explain_wrong_output(const Scene& scene, const Call& call, const Trial& trial) {
  if (reads_unwritten_shared_memory(scene, call)) return explain_shared_memory(scene, call);
  const Probe probe(scene, call, trial);
  if (Explanation explanation = explain_varying(probe)) return *explanation;
  // The experiments edit the values. That breaks a seal, so each would pass and seem to have found the cause.
  if (const Rule rule = trial.allowances[trial.wrong.front()].rule; rule != Rule::kAccumulator) {
    return {"equivalence",
            {{kUnexplained}},
            fmt::format("{}: it gives {} where the answer is {}", describe_breach(rule), number(probe.got()),
                        number(probe.answer()))};
  }
  if (Explanation explanation = first_that_fits(probe)) return *explanation;
  return {"equivalence",
          {{kUnexplained}},
          fmt::format("unexplained: it gives {} where the answer is {}", number(probe.got()), number(probe.answer()))};
}

}  // namespace diagnosis

Diagnosis diagnose(const Scene& scene) {
  const Failure& failure = scene.failure;
  const Symptom symptom = failure.trial.symptom;
  if (const std::optional<SanitizerReport>& report = failure.trial.observation.sanitizer)
    return {"sanitizer",
            {{Cause::Kind::kReported, {}, report->cause}},
            fmt::format("{}: {}", name_of(*scene.lab.sanitizer()), report->text)};
  if (const std::optional<Detection>& detection = failure.trial.observation.detection;
      detection && failure.dependence == Dependence::kNone)
    return {detection->property, {{Cause::Kind::kReported, {}, detection->cause}}, detection->text};
  // A plain launch was tried while shrinking, so one that is left is needed. Such races often come and go.
  const bool needs_launch = failure.call().launch == Launch::kLateInputs || failure.call().launch == Launch::kGraph;
  if (needs_launch && !is_fatal(symptom)) return diagnosis::explain_launch(scene);
  if (failure.dependence != Dependence::kNone) {
    if (symptom == Symptom::kWrongOutput && diagnosis::reads_unwritten_shared_memory(scene, failure.call()))
      return diagnosis::explain_shared_memory(scene, failure.call());
    return diagnosis::explain_dependence(scene);
  }
  if (symptom != Symptom::kWrongOutput) return diagnosis::explain_ending(scene);
  return diagnosis::explain_wrong_output(scene, failure.call(), failure.trial);
}

}  // namespace fp4check
