#include "properties/diagnosis/diagnose.hpp"

#include "properties/diagnosis/probe.hpp"

namespace fp4check {
namespace diagnosis {
namespace {

Explanation first_that_fits(const Probe& probe) {
  for (Explainer* explain : kExplainers) {
    if (Explanation explanation = explain(probe)) return explanation;
  }
  return std::nullopt;
}

// All that can be said of a wrong output that no experiment has explained.
std::string_view describe_breach(Rule rule) {
  if (rule == Rule::kAccumulator) return "unexplained";
  if (rule == Rule::kRandomSigns) return "a dense row of random signs, which the accumulator adds exactly, is wrong";
  if (rule == Rule::kContest) return "on the contest's own values, the error is past its rtol and atol";
  return rule == Rule::kMaxError ? "on ordinary data, the RMS error is past max_error"
                                 : "on ordinary data, the RMS error is more than adding in 16 bits can cause";
}

// Whether the wrong outputs follow what the harness left in shared memory. Others may do so for another fault.
bool reads_unwritten_shared_memory(const DiagnosisContext& context, const Call& call, const Trial& trial) {
  if (!context.judge.device().has_shared_memory) return false;
  const auto outputs_with = [&](Poison poison) {
    Call poisoned = call;
    poisoned.placement.shared_memory = poison;
    const std::vector<OutputBits> all = context.observe(poisoned).outputs;
    std::vector<OutputBits> wrong;
    for (const std::int64_t index : trial.wrong) {
      if (index < std::ssize(all)) wrong.push_back(all[index]);  // A call that crashed has none.
    }
    return wrong;
  };
  const std::vector<OutputBits> with_zeros = outputs_with(Poison::kZero);
  // A race could give different outputs too, so a failure that comes and goes has to show this several times.
  for (int round = 0; round < (context.failure.dependence == Dependence::kNone ? 1 : 6); ++round) {
    const bool differs = outputs_with(Poison::kNan) != with_zeros || outputs_with(Poison::kLarge) != with_zeros;
    if (!differs || outputs_with(Poison::kZero) != with_zeros) return false;
  }
  return true;
}

Diagnosis explain_shared_memory(const DiagnosisContext& context, Call call) {
  Diagnosis diagnosis{"memory", {{kSharedMemory}}, "it reads shared memory that nothing wrote"};
  // The emulator knows where, and hands the same poison to a shuffle from an absent lane.
  const Observation seen = context.judge.device().locates_poison ? context.observe(call) : Observation{};
  if (seen.ending == Ending::kReturned && !seen.message.empty()) diagnosis.text = seen.message;
  call.placement.shared_memory = Poison::kZero;
  const Shape shape = call.problem.shape;
  // The failing values may all be zero, and then only new ones show a second fault.
  for (const Pattern pattern : {Pattern::kComb, Pattern::kDense}) {
    Trial trial = context.judge.run(call);
    if (trial.symptom == Symptom::kWrongOutput) {
      if (const Explanation effect = first_that_fits(Probe(context, call, std::move(trial)))) {
        diagnosis.text += "; if that holds zeros, " + effect->text;
        diagnosis.causes.insert(diagnosis.causes.end(), effect->causes.begin(), effect->causes.end());
      }
      break;
    }
    call = context.refill(call, shape, pattern);
  }
  return diagnosis;
}

Diagnosis explain_launch(const DiagnosisContext& context) {
  const Failure& failure = context.failure;
  const Observation& observation = failure.trial.observation;
  if (failure.call().launch == Launch::kOverlapped)
    return diagnosed("stream", {kOverlap},
                     "a call on another stream spoils this one, as a workspace that they share would");
  if (is_graph(failure.call().launch)) {
    if (observation.ending != Ending::kReturned)
      return {"graph", {{kGraph}}, "the call cannot be captured in a graph: " + observation.message};
    const std::string_view sign = failure.trial.wrote_outputs
                                      ? "gives wrong outputs, so something was fixed at capture or left out of it"
                                      : "writes no output, as when the work is not on the caller's stream, or the host "
                                        "passes a count that has to change with each call";
    return diagnosed("graph", {failure.trial.wrote_outputs ? kGraph : kStream}, "a graph replayed over new values {}",
                     sign);
  }
  return diagnosed(
      "stream", {kStream}, "the work {}",
      failure.trial.wrote_outputs
          ? "does not wait for earlier work on the caller's stream, and reads inputs that are not there yet"
          : "is not ordered on the caller's stream: when that stream is done, the outputs are not there");
}

// Shrinking has left the capture, the calls between that matter, and the replay.
Diagnosis explain_outgrown_graph(const DiagnosisContext& context) {
  const Failure& failure = context.failure;
  const Observation& seen = failure.trial.observation;
  std::string effect =
      failure.trial.symptom == Symptom::kWrongOutput ? "it gives wrong outputs" : explain_ending(context).text;
  if (seen.detection) effect = seen.detection->text;
  return diagnosed(
      "graph", {kOutgrownGraph},
      "a graph no longer works after a call of shape {}, as when a workspace grows and frees what the graph "
      "holds: {}",
      to_string(failure.calls.calls[failure.trial.call - 1].shape()), effect);
}

// The one of the emulator's notes that begins with those words, or nothing.
std::string note_in(const Observation& observation, std::string_view beginning) {
  const std::string& message = observation.message;
  const std::size_t at = message.find(beginning);
  return at == message.npos ? "" : message.substr(at, message.find(", or ", at) - at);
}

// The emulator tells of such a read. It is the cause if the case passes where new allocations hold zeros.
Explanation explain_unwritten_allocation(const DiagnosisContext& context) {
  const std::string note = note_in(context.failure.trial.observation, kUnwrittenAllocationNote);
  if (note.empty() || context.judge.run_with_cleared_allocations(context.failure.calls).failed()) return {};
  return diagnosed("memory", {kUnwrittenAllocation},
                   "{}; it passes if new allocations hold zeros, which nothing promises", note);
}

}  // namespace

Diagnosis explain_wrong_output(const DiagnosisContext& context, const Call& call, const Trial& trial) {
  if (reads_unwritten_shared_memory(context, call, trial)) return explain_shared_memory(context, call);
  const Probe probe(context, call, trial);
  if (Explanation explanation = explain_varying(probe)) return *explanation;
  // The other rules hold only for sealed values. An experiment edits those, so it would pass and seem to find a cause.
  const Rule rule = trial.allowances[trial.wrong.front()].rule;
  if (Explanation explanation = rule == Rule::kAccumulator ? first_that_fits(probe) : std::nullopt) return *explanation;
  return diagnosed("equivalence", {kUnexplained}, "{}: it gives {} where the answer is {}", describe_breach(rule),
                   number(probe.got()), number(probe.answer()));
}

}  // namespace diagnosis

Diagnosis diagnose(const DiagnosisContext& context) {
  const Failure& failure = context.failure;
  const Symptom symptom = failure.trial.symptom;
  if (const std::optional<SanitizerReport>& report = failure.trial.observation.sanitizer)
    return diagnosis::diagnosed("sanitizer", {Cause::Kind::kReported, {}, report->cause}, "{}: {}",
                                name_of(*context.judge.sanitizer()), report->text);
  if (diagnosis::Explanation explanation = diagnosis::explain_unwritten_allocation(context)) return *explanation;
  if (failure.call().launch == Launch::kReplay && failure.trial.call > 1)
    return diagnosis::explain_outgrown_graph(context);
  if (const std::optional<Detection>& detection = failure.trial.observation.detection;
      detection && failure.dependence == Dependence::kNone)
    return {detection->property, {{Cause::Kind::kReported, {}, detection->cause}}, detection->text};
  // Shrinking tried a plain launch, so the failure needs any other that is left. This comes before the test of
  // dependence, since races between streams often come and go.
  const bool needs_launch = failure.call().launch > Launch::kOwnStream;
  if (needs_launch && !is_fatal(symptom)) return diagnosis::explain_launch(context);
  if (failure.dependence != Dependence::kNone) {
    if (symptom == Symptom::kWrongOutput &&
        diagnosis::reads_unwritten_shared_memory(context, failure.call(), failure.trial))
      return diagnosis::explain_shared_memory(context, failure.call());
    return diagnosis::explain_dependence(context);
  }
  if (symptom != Symptom::kWrongOutput) return diagnosis::explain_ending(context);
  Diagnosis found = diagnosis::explain_wrong_output(context, failure.call(), failure.trial);
  // Data that was swizzled beforehand makes that sound, so it is only told beside what the experiments show.
  const std::string swizzles = diagnosis::note_in(failure.trial.observation, kSwizzleNote);
  if (!swizzles.empty() && found.text.find(swizzles) == std::string::npos) found.text += "; " + swizzles;
  return found;
}

}  // namespace fp4check
