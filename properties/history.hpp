// The last calls that passed, for a failure that needs one of them.
#pragma once

#include <deque>

#include "properties/reproduce.hpp"

namespace fp4check {

class RecentCalls {
 public:
  void add(Case passed) {
    constexpr std::size_t kMostCalls = 64;
    constexpr std::int64_t kMostElements = 1 << 22;
    for (Call& call : passed.calls) {
      if (call.problem.shape.elements() <= kMostElements) calls_.push_back(std::move(call));
      if (calls_.size() > kMostCalls) calls_.pop_front();
    }
  }

  void clear() { calls_.clear(); }
  History history() const {
    return [this] { return std::vector(calls_.begin(), calls_.end()); };
  }

 private:
  std::deque<Call> calls_;
};

}  // namespace fp4check
