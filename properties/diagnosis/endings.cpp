// Crashes, hangs, refusals and stray writes.
#include <fmt/core.h>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

std::string place_of(const Spot& spot, std::int64_t size) {
  const std::string_view name = name_of(spot.role);
  if (spot.offset < 0) return fmt::format("before the start of {} (offset {})", name, spot.offset);
  if (spot.offset >= size)
    return fmt::format("past the end of {} (offset {}; its size is {})", name, spot.offset, size);
  return fmt::format("into a gap of {} (offset {})", name, spot.offset);
}

Diagnosis explain_stray_write(const DiagnosisContext& context) {
  const Spot spot = *context.failure.trial.observation.stray_write;
  const std::int64_t size = context.image_of(context.failure.call())[spot.role].size;
  const Cause cause{kWrites, spot.role};
  if (spot.role != Role::kC && spot.offset >= 0 && spot.offset < size) {
    return diagnosed("memory", cause, "it changes its input {} (offset {})", name_of(spot.role), spot.offset);
  }
  return {"memory", {cause}, "it writes " + place_of(spot, size)};
}

// Adds what the same call does to the outputs when no guard page stops it.
void add_unguarded_effect(const DiagnosisContext& context, Diagnosis& diagnosis) {
  Call call = context.failure.call();
  for (const Role role : kInputRoles) call.placement[role].poison = Poison::kLarge;
  call.placement.poisons(Padding::kSurroundings) = true;
  for (TensorPlacement& tensor : call.placement.tensors) tensor.guard = Guard::kNone;
  call = context.refill(call, call.problem.shape, Pattern::kComb);
  const Trial trial = context.judge.run(call);
  if (trial.symptom != Symptom::kWrongOutput) return;
  const Diagnosis effect = explain_wrong_output(context, call, trial);
  // Any other effect is a second fault, which gets a finding of its own.
  constexpr std::array kEffectsOfAStrayAccess{kOverrun,   kMisaddressed, kPadding,          kOutOfOrder, kCountedTwice,
                                              kOtherRows, kOtherBatches, kNonZeroFromZeros, kUnwritten};
  if (!contains(kEffectsOfAStrayAccess, effect.causes.front().kind)) return;
  diagnosis.text += "; where that memory is mapped, " + effect.text;
  diagnosis.causes.insert(diagnosis.causes.end(), effect.causes.begin(), effect.causes.end());
}

// Slices that lie apart have nothing mapped between them, so a mere over-read crashes at any such stride.
bool needs_32_bits(const DiagnosisContext& context, Role role) {
  Call nearer = context.failure.call();
  nearer.placement[role].far_bits = 28;
  return !is_fatal(context.judge.run(nearer).symptom);
}

Diagnosis explain_guard_hit(const DiagnosisContext& context, Role guarded) {
  const Observation& observation = context.failure.trial.observation;
  const Call& call = context.failure.call();
  const bool writes = observation.fault ? observation.fault_is_write : guarded == Role::kC;
  const std::string_view side = call.placement[guarded].guard == Guard::kAfter ? "past the end" : "before the start";
  const std::string place = observation.fault
                                ? place_of(*observation.fault, context.image_of(call)[observation.fault->role].size)
                                : fmt::format("{} of {}", side, name_of(guarded));
  Diagnosis diagnosis =
      diagnosed("memory", {writes ? kWrites : kReadsOutside, guarded}, "it {} {}", writes ? "writes" : "reads", place);
  add_unguarded_effect(context, diagnosis);
  return diagnosis;
}

// Shrinking took away every guard, huge stride and misalignment that the crash does not need.
Diagnosis explain_crash(const DiagnosisContext& context) {
  const std::string& message = context.failure.trial.observation.message;
  const Placement& placement = context.failure.call().placement;
  const auto only_role = [&placement](auto has_trait) -> std::optional<Role> {
    const auto has = [&](Role role) { return has_trait(placement[role]); };
    return std::ranges::count_if(kRoles, has) == 1 ? std::optional(*std::ranges::find_if(kRoles, has)) : std::nullopt;
  };
  if (const std::optional<Spot>& spot = context.failure.trial.observation.fault;
      spot && spot->role == Role::kAlpha && spot->offset >= 0 && spot->offset < kMaxAlignment)
    return diagnosed("memory", {kReadsOutside, Role::kAlpha},
                     "it reads past the one float at alpha_pointer (offset {})", spot->offset);
  const auto far = only_role([](const TensorPlacement& tensor) { return tensor.far_axis.has_value(); });
  const auto guarded = only_role([](const TensorPlacement& tensor) { return tensor.guard != Guard::kNone; });
  const auto misaligned = only_role(
      [](const TensorPlacement& tensor) { return tensor.guard == Guard::kNone && tensor.alignment < kRoomyAlignment; });
  if (far && needs_32_bits(context, *far))
    return diagnosed("placement", {kOffsetWraps, far},
                     "{}'s {} offset wraps at 2^{} bytes, as 32-bit arithmetic would: {}", name_of(*far),
                     name_of(*placement[*far].far_axis), placement[*far].far_bits, message);
  if (guarded) return explain_guard_hit(context, *guarded);
  if (misaligned)
    return diagnosed("placement", {kAlignment, misaligned},
                     "it crashes on a base of {} that is not aligned to {} bytes: {}", name_of(*misaligned),
                     2 * placement[*misaligned].alignment, message);
  const Observation& seen = context.failure.trial.observation;
  const std::int64_t size = seen.fault ? context.image_of(context.failure.call())[seen.fault->role].size : 0;
  const bool is_outside = seen.fault && (seen.fault->offset < 0 || seen.fault->offset >= size);
  return diagnosed(
      "crash", {kCrash, {}, message}, "it crashes: {}{}", message,
      is_outside ? fmt::format(", as it {} {}", seen.fault_is_write ? "writes" : "reads", place_of(*seen.fault, size))
                 : "");
}

// Shrinking has made all else plain, and the fault's conditions tell which layouts it needs.
std::string describe_input(const Call& call) {
  const Problem& problem = call.problem;
  std::string text = fmt::format("{} at {}, {} output", to_string(problem.formats()), to_string(problem.shape),
                                 name_of(problem.output));
  for (const Role role : scale_roles(problem.formats()))
    text += fmt::format(", {} {}", name_of(role), name_of(call.placement[role].tiling));
  return problem.alpha == 1 ? text : text + ", alpha " + number(problem.alpha);
}

}  // namespace

Diagnosis explain_ending(const DiagnosisContext& context) {
  const Trial& trial = context.failure.trial;
  const std::string& message = trial.observation.message;
  switch (trial.symptom) {
    case Symptom::kStrayWrite: return explain_stray_write(context);
    case Symptom::kCrash: return explain_crash(context);
    case Symptom::kHang: return {"hang", {{kHang}}, "it hangs: " + message};
    case Symptom::kRefusal:
      return diagnosed("refusal", {kRefusal}, "it refuses the input{}: {}",
                       trial.wrote_outputs ? ", but only after writing to c" : "",
                       describe_input(context.failure.call()));
    default: return {"refusal", {{kError}}, "it fails with an error: " + message};
  }
}

}  // namespace fp4check::diagnosis
