// Crashes, hangs, refusals and stray writes.
#include <fmt/core.h>

#include "properties/diagnosis/probe.hpp"

namespace fp4check::diagnosis {
namespace {

std::int64_t size_of(const Scene& scene, Role role) {
  return make_image(scene.failure.call(), scene.lab.convention())[role].size;
}

std::string place_of(const Spot& spot, std::int64_t size) {
  const std::string_view name = name_of(spot.role);
  if (spot.offset < 0) return fmt::format("before the start of {} (offset {})", name, spot.offset);
  if (spot.offset >= size)
    return fmt::format("past the end of {} (offset {}; its size is {})", name, spot.offset, size);
  return fmt::format("into a gap of {} (offset {})", name, spot.offset);
}

Diagnosis explain_stray_write(const Scene& scene) {
  const Spot spot = *scene.failure.trial.observation.stray_write;
  const std::int64_t size = size_of(scene, spot.role);
  const Cause cause{kWrites, spot.role};
  if (spot.role != Role::kC && spot.offset >= 0 && spot.offset < size) {
    return {"memory", {cause}, fmt::format("it changes its input {} (offset {})", name_of(spot.role), spot.offset)};
  }
  return {"memory", {cause}, "it writes " + place_of(spot, size)};
}

// What the same call does when nothing stops it.
void add_unguarded_effect(const Scene& scene, Diagnosis& diagnosis) {
  Call call = scene.failure.call();
  for (const Role role : kInputRoles) call.placement[role].poison = Poison::kLarge;
  call.placement.poisons(Padding::kSurroundings) = true;
  for (TensorPlacement& tensor : call.placement.tensors) tensor.guard = Guard::kNone;
  call = with_new_values(call, call.problem.shape, Pattern::kComb, 1, scene.lab.contract(), scene.known);
  const Trial trial = scene.lab.run(call);
  if (trial.symptom != Symptom::kWrongOutput) return;
  const Diagnosis effect = explain_wrong_output(scene, call, trial);
  // Any other effect is a second fault, which gets a finding of its own.
  constexpr std::array kEffectsOfAStrayAccess{kOverrun,   kMisaddressed, kPadding,          kOutOfOrder, kCountedTwice,
                                              kOtherRows, kOtherBatches, kNonZeroFromZeros, kUnwritten};
  if (!contains(kEffectsOfAStrayAccess, effect.causes.front().kind)) return;
  diagnosis.text += "; where that memory is mapped, " + effect.text;
  diagnosis.causes.insert(diagnosis.causes.end(), effect.causes.begin(), effect.causes.end());
}

// Slices that lie apart have nothing mapped between them, so a mere over-read crashes at any such stride.
bool needs_32_bits(const Scene& scene, Role role) {
  Call nearer = scene.failure.call();
  nearer.placement[role].far_bits = 28;
  return !is_fatal(scene.lab.run(nearer).symptom);
}

Diagnosis explain_crash(const Scene& scene) {
  const Observation& observation = scene.failure.trial.observation;
  const Placement& placement = scene.failure.call().placement;
  const auto only_role = [&placement](auto has_trait) -> std::optional<Role> {
    const auto has = [&](Role role) { return has_trait(placement[role]); };
    return std::ranges::count_if(kRoles, has) == 1 ? std::optional(*std::ranges::find_if(kRoles, has)) : std::nullopt;
  };
  // Shrinking took away every guard, huge stride and misalignment that the crash does not need.
  if (const auto far = only_role([](const TensorPlacement& tensor) { return tensor.far_axis.has_value(); });
      far && needs_32_bits(scene, *far)) {
    return {"placement",
            {{kOffsetWraps, far}},
            fmt::format("{}'s {} offset wraps at 2^{} bytes, as 32-bit arithmetic would: {}", name_of(*far),
                        name_of(*placement[*far].far_axis), placement[*far].far_bits, observation.message)};
  }
  const auto guarded = only_role([](const TensorPlacement& tensor) { return tensor.guard != Guard::kNone; });
  if (guarded) {
    const bool writes = observation.fault ? observation.fault_is_write : *guarded == Role::kC;
    const std::string place =
        observation.fault
            ? place_of(*observation.fault, size_of(scene, observation.fault->role))
            : fmt::format("{} of {}", placement[*guarded].guard == Guard::kAfter ? "past the end" : "before the start",
                          name_of(*guarded));
    Diagnosis diagnosis{"memory",
                        {{writes ? kWrites : kReadsOutside, guarded}},
                        fmt::format("it {} {}", writes ? "writes" : "reads", place)};
    add_unguarded_effect(scene, diagnosis);
    return diagnosis;
  }
  if (const auto askew = only_role([](const TensorPlacement& tensor) {
        return tensor.guard == Guard::kNone && tensor.alignment < kRoomyAlignment;
      })) {
    return {"placement",
            {{kAlignment, askew}},
            fmt::format("it crashes on a base of {} that is not aligned to {} bytes: {}", name_of(*askew),
                        2 * placement[*askew].alignment, observation.message)};
  }
  return {"crash", {{kCrash, {}, observation.message}}, "it crashes: " + observation.message};
}

}  // namespace

Diagnosis explain_ending(const Scene& scene) {
  const Trial& trial = scene.failure.trial;
  const std::string& message = trial.observation.message;
  switch (trial.symptom) {
    case Symptom::kStrayWrite: return explain_stray_write(scene);
    case Symptom::kCrash: return explain_crash(scene);
    case Symptom::kHang: return {"hang", {{kHang}}, "it hangs: " + message};
    case Symptom::kRefusal:
      return {"refusal",
              {{kRefusal}},
              trial.wrote_outputs ? "it refuses the input, but only after writing to c" : "it refuses the input"};
    default: return {"refusal", {{kError}}, "it fails with an error: " + message};
  }
}

}  // namespace fp4check::diagnosis
