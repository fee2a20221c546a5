// Names a failure's cause. An explanation is given only when experiments on the kernel bear it out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/shrinking/reproduce.hpp"
#include "properties/triage/cause.hpp"
#include "properties/triage/known_faults.hpp"

namespace fp4check {

struct Diagnosis {
  std::string property;  // One of kProperties.
  Causes causes;
  std::string text;
  std::optional<FaultModel> model;  // If the explanation predicts outputs.
};

struct Property {
  std::string_view name, claim;
};

inline constexpr auto kProperties = std::to_array<Property>({
    {"equivalence", "each output equals the reference, or lies within its bound"},
    {"overflow", "no infinity or NaN when the terms and the answer fit"},
    {"placement", "one problem gives one answer in every layout"},
    {"padding", "the spare nibble, gaps, unused tile slots and b's spare rows do not matter"},
    {"memory", "every output is written, nothing else is, and nothing outside a tensor is touched"},
    {"state", "a call's result depends on no earlier call, and repeats agree"},
    {"stream", "the work is ordered on the caller's stream"},
    {"graph", "the call can be captured and replayed over new values"},
    {"crash", "the call does not crash"},
    {"hang", "the call returns in time"},
    {"refusal", "an input inside the contract is neither refused nor an error"},
    {"sanitizer", "with --sanitize, compute-sanitizer reports nothing"},
});

// The failure to explain, and what experiments on it may use.
struct DiagnosisContext {
  Judge& judge;
  const Failure& failure;
  const KnownFaults& known;
  const WorkLimit& limit;
  std::optional<Shape> telling_shape;  // A larger one at which the fault shows more of itself.

  Image image_of(const Call& call) const { return make_image(call, judge.convention(), judge.contract()); }
  Observation observe(const Call& call) const { return judge.observe(image_of(call)); }
  // The call's settings with other values, which meet no known fault.
  Call refill(const Call& call, const Shape& shape, Pattern pattern, std::uint64_t seed = 1) const {
    return with_new_values(call, shape, pattern, seed, judge.contract(), known);
  }
};

[[nodiscard]] Diagnosis diagnose(const DiagnosisContext& context);

// The causes of the fault in alpha or the last rounding that the diagnosis `text` names. Baselines of format 1 lack
// them.
[[nodiscard]] Causes arithmetic_causes_in(std::string_view text);
// The cause for elements that are counted `weight` times.
[[nodiscard]] Cause weight_cause(double weight);

}  // namespace fp4check
