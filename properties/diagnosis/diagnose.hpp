// Names a failure's cause. An explanation is given only when experiments on the kernel bear it out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/reproduce.hpp"
#include "properties/triggers.hpp"

namespace fp4check {

struct Diagnosis {
  std::string property;             // One of kProperties.
  std::vector<std::string> causes;  // Free of sizes and positions, so that two cases of one fault share one.
  std::string text;
};

inline constexpr const char* kSharedMemoryCause = "shared memory";
inline constexpr const char* kChanceCause = "chance";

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

struct Scene {
  Lab& lab;
  const Failure& failure;
  const KnownFaults& known;
  const Deadline& deadline;
  std::optional<Shape> telling_shape;  // A larger one at which the fault shows more of itself.
};

[[nodiscard]] Diagnosis diagnose(const Scene& scene);

}  // namespace fp4check
