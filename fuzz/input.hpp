// What the fuzzer mutates: a few bytes from which the same cases can be made again.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "properties/cases/recipe.hpp"

namespace fp4check::fuzz {

inline constexpr std::size_t kMostSteps = 4;
inline constexpr std::size_t kMostEdits = 6;

// Some indices along an axis of any size.
struct Stretch {
  std::int64_t first = 0;  // Counted from the end if negative. It wraps.
  std::int64_t count = 0;  // 0 is all of them.
  friend bool operator==(const Stretch&, const Stretch&) = default;
};

// One byte, written over part of an input tensor.
struct Edit {
  Role role = Role::kA;
  std::uint8_t byte = 0;
  Stretch rows, columns, batches;
  friend bool operator==(const Edit&, const Edit&) = default;
};

struct Step {
  Recipe recipe;  // Its relation counts only where it is the one step.
  std::vector<Edit> edits;
  std::optional<float> alpha;  // In place of the recipe's.
};

// Calls made in order.
struct Input {
  std::vector<Step> steps;
};

// The step's call without any values.
[[nodiscard]] inline Call settings_of(const Step& step) {
  const Recipe& recipe = step.recipe;
  const Formats formats = recipe.values.formats.value_or(Formats());
  Call settings{{}, recipe.placement, recipe.launch};
  settings.problem.shape = recipe.shape;
  settings.problem.a.format = formats.a;
  settings.problem.b.format = formats.b;
  settings.problem.output = recipe.values.output;
  return settings;
}

[[nodiscard]] std::vector<Case> make_cases(const Input& input, const Contract& contract);

// The work of making and running them, in elements.
[[nodiscard]] std::int64_t cost_of(const Input& input);

// Also keeps to the sizes of alpha that `check` draws, beyond which a sound kernel may underflow.
[[nodiscard]] bool allows_alpha(const Contract& contract, float alpha);
[[nodiscard]] bool allows_edit(const Step& step, Role role, std::uint8_t byte, const Contract& contract);
[[nodiscard]] bool is_inside(const Input& input, const Contract& contract);

}  // namespace fp4check::fuzz
