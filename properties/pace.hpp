// Keeps the emulator's work on a plan within a budget, by skipping recipes while the work is ahead of the plan.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/process/emulation.hpp"
#include "properties/cases/plan.hpp"

namespace fp4check {

class Pace {
 public:
  Pace(const std::vector<Recipe>& plan, int seconds) : budget_(static_cast<double>(seconds * kWorkOfASecond)) {
    for (const Recipe& recipe : plan) total_ += weight_of(recipe);
  }

  // Call this once for each recipe, in the plan's order.
  bool has_time_for(const Recipe& recipe, std::int64_t work_so_far) {
    constexpr double kHeadStart = 0.25;  // The first suites are many small calls, which most kernels are slowest at.
    done_ += weight_of(recipe);
    return static_cast<double>(work_so_far) < budget_ * (kHeadStart + (1 - kHeadStart) * done_ / total_);
  }

 private:
  static double weight_of(const Recipe& recipe) {
    constexpr std::int64_t kElementsOfACall = 30'000;
    const Shape& shape = recipe.shape;
    return static_cast<double>(shape.terms() + kEmulatedDevice.effort.row_overhead * shape.outputs() +
                               kElementsOfACall);
  }

  double budget_, done_ = 0, total_ = 0;
};

}  // namespace fp4check
