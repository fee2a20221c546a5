// A size or a setting that a fault needs, as a value.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "harness/memory/placement.hpp"

namespace fp4check {

struct Condition {
  enum class Kind : std::uint8_t {
    kAtLeast,
    kNotMultipleOf,
    kOwnStream,
    kLateInputs,
    kGraph,
    kF16Output,
    kBf16Output,
    kF32Output,
    kLinearScales,
    k128x4Scales,
    k8x4Scales,
    kLessAligned,
    kFormat,
    kOverlapped,
    kFirstLayoutTrait,  // One for each of kLayoutTraits, from here on.
  };
  // The tensors are in the order of Role.
  enum class Subject : std::uint8_t { kA, kB, kSfa, kSfb, kC, kM, kK, kL, kN, kCall };

  Kind kind = Kind::kAtLeast;
  Subject subject = Subject::kCall;
  std::int64_t size = 0;   // The least size, the divisor, or an index into kFormats.
  std::int64_t until = 0;  // If not 0, a larger size at which the fault was gone again.

  bool is_a_size() const { return kind <= Kind::kNotMultipleOf; }
  friend auto operator<=>(const Condition&, const Condition&) = default;
};

using Conditions = std::vector<Condition>;

// In the order of their enumerations. Baselines store these spellings.
inline constexpr auto kConditionKinds = [] {
  std::array<std::string_view, static_cast<std::size_t>(Condition::Kind::kFirstLayoutTrait) + kLayoutTraits.size()>
      names{"at_least",   "not_multiple_of", "own_stream",   "late_inputs", "graph",        "f16_output", "bf16_output",
            "f32_output", "linear_scales",   "128x4_scales", "8x4_scales",  "less_aligned", "format",     "overlapped"};
  std::ranges::transform(kLayoutTraits, names.end() - kLayoutTraits.size(), &LayoutTrait::condition);
  return names;
}();
inline constexpr auto kConditionSubjects =
    std::to_array<std::string_view>({"a", "b", "sfa", "sfb", "c", "M", "K", "L", "N", "call"});

constexpr Condition::Subject subject_of(Role role) { return static_cast<Condition::Subject>(role); }

// "K is not a multiple of 256"
[[nodiscard]] std::string describe(const Condition& condition);
// "when K is not a multiple of 256 and sfa's rows are padded", or nothing.
[[nodiscard]] std::string describe(const Conditions& conditions);

}  // namespace fp4check
