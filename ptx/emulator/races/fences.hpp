// The fences of one kind that a block has run, and what came before each.
#pragma once

#include <algorithm>
#include <vector>

#include "ptx/emulator/races/order.hpp"

namespace fp4check::ptx::emulator {

class Fences {
 public:
  explicit Fences(Order& order) : order_(order) {}

  void clear() { fences_.clear(); }
  bool is_empty() const { return fences_.empty(); }
  void add(const Warp& warp);

  // Whether a fence stands between that access and what the thread does now.
  bool stand_between(U32 actor, U32 time, U32 thread) const {
    return std::ranges::any_of(fences_, [&](const Fence& fence) {
      return time < fence.covered[actor] && order_.comes_before(fence.step, thread);
    });
  }
  // All that came before the fences that the warp's active lanes have passed. Empty if they have passed none.
  Clock covered_for(const Warp& warp) const;

 private:
  struct Fence {
    Step step;
    Clock covered;
  };

  Order& order_;
  std::vector<Fence> fences_;
};

}  // namespace fp4check::ptx::emulator
