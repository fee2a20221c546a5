// What a fault needs in order to show: sizes, formats, settings and values.
#pragma once

#include <string>
#include <vector>

#include "properties/cases/shapes.hpp"
#include "properties/judge.hpp"
#include "properties/shrinking/features.hpp"
#include "properties/triage/condition.hpp"

namespace fp4check {

class KnownFaults;

// The sizes along one axis at which a fault was seen.
struct SizeRule {
  Dimension dimension;
  std::int64_t least = 1;
  std::int64_t below = 0;    // If not 0, a size at which the fault was gone again.
  std::int64_t divisor = 0;  // If not 0, multiples of it pass.
  // Only what further sizes bore out is told to the user.
  bool least_is_confirmed = false, divisor_is_confirmed = false;

  bool holds(const Shape& shape) const;
  bool holds_for_all() const { return least == 1 && below == 0 && divisor == 0; }
  // Where the last, partial tile begins, or else the part that a passing size does not have.
  std::int64_t tail_start(const Shape& shape) const;
};

struct Trigger {
  Symptom symptom = Symptom::kNone;
  std::vector<const Feature*> features;
  std::vector<SizeRule> sizes;
  std::vector<const Feature*>
      probes;  // Guards and poisons that the shrunk case has, but a fault at an edge does not need.
  std::vector<const Feature*> unconfirmed_settings;  // Among the features: new values failed without them too.

  std::vector<Formats> pairs;  // Those in which it was seen. Empty if there is no other.
  Conditions format_conditions;

  bool holds(const Shape& shape) const;
  bool holds(const Call& call) const;
  // It needs a partial tile, or a band of sizes.
  bool is_at_an_edge() const;
  Conditions confirmed_conditions() const;
  Conditions unconfirmed_conditions() const;
};

// Experiments on a shrunk call for the sizes, settings and values that it needs.
[[nodiscard]] Trigger learn_trigger(Judge& judge, const Call& minimal, Symptom symptom,
                                    const std::vector<Feature>& features, const KnownFaults& known,
                                    const WorkLimit& limit);

}  // namespace fp4check
