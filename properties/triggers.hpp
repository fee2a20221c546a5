// What a known fault needs in order to show. With it, a check steers around that fault and goes on to find others.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "properties/features.hpp"
#include "properties/lab.hpp"
#include "properties/shapes.hpp"
#include "properties/values.hpp"

namespace fp4check {

// The sizes along one axis at which a fault was seen.
struct SizeRule {
  Dimension dimension;
  std::int64_t least = 1;
  std::int64_t below = 0;    // If not 0, a size at which the fault was gone again.
  std::int64_t divisor = 0;  // If not 0, multiples of it pass.

  bool is_threshold = false;  // The next smaller size was seen to pass.

  bool holds(const Shape& shape) const;
};

struct Trigger {
  Symptom symptom = Symptom::kNone;
  std::vector<const Feature*> features;
  std::vector<SizeRule> sizes;

  bool holds(const Call& call) const;
  // "when K is not a multiple of 256 and sfa's rows are padded", or nothing.
  std::string conditions() const;
};

class KnownFaults {
 public:
  void add(Trigger trigger) { triggers_.push_back(std::move(trigger)); }
  std::size_t size() const { return triggers_.size(); }
  const Trigger& operator[](std::size_t index) const { return triggers_[index]; }
  KnownFaults without(std::size_t index) const;

  // Takes from the call what known faults need, where that can be taken. Returns whether it changed.
  bool steer(Call& call) const;

  // Whether the call would meet a known crash or hang that cannot be steered around.
  bool dooms(const Call& call) const;

  // Whether a known fault that cannot be steered around accounts for this failure.
  bool explains(const Call& call, Symptom symptom) const;

 private:
  std::vector<Trigger> triggers_;
};

// Experiments on a shrunk call, whose settings are all needed, for the values and sizes that it needs.
[[nodiscard]] Trigger learn_trigger(Lab& lab, const Call& minimal, Symptom symptom,
                                    const std::vector<Feature>& features, const KnownFaults& known,
                                    const Deadline& deadline);

// The same call at another shape, with new values that avoid the known faults.
[[nodiscard]] Call with_new_values(const Call& call, const Shape& shape, Pattern pattern, std::uint64_t seed,
                                   const Contract& contract, const KnownFaults& known);

}  // namespace fp4check
