// Moves an operand's scales into a contract's range, by one power of two where that is enough.
#pragma once

#include <cmath>

#include "harness/contract/contract.hpp"

namespace fp4check {

// Counts of blocks that are not all zero.
struct Rescaling {
  std::int64_t blocks = 0;
  std::int64_t requantised = 0;  // No scale was exact, so their values were rounded again under the nearest.
  std::int64_t too_small = 0;    // Those of them that lay below the contract's least scale.
};

class ScaleFitter {
 public:
  // Chooses the least shift that keeps the largest scale inside the contract, and as many others as can be.
  ScaleFitter(Operand& operand, const Contract& contract);

  // The operand will be multiplied by two to this power.
  int shift() const { return shift_; }
  void halve() { --shift_; }
  // Whether one more halving leaves every scale inside the contract.
  bool has_room_below() const { return std::ldexp(least_, shift_ - 1) >= floor_; }
  // About the size of its largest element, after the shift.
  double largest_element() const { return std::ldexp(largest_element_, shift_); }

  Rescaling apply();

 private:
  Operand& operand_;
  const Contract& contract_;
  double least_ = HUGE_VAL, floor_ = 0;  // Of its scales, and of the contract's.
  double largest_element_ = 0;
  int shift_ = 0;
};

// How often `value` has to be halved to be `most` or less.
[[nodiscard]] int halvings_to_fit(double value, double most);

}  // namespace fp4check
