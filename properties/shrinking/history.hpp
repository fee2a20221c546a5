// The last calls that passed, for a failure that needs one of them.
#pragma once

#include <deque>

#include "properties/shrinking/reproduce.hpp"

namespace fp4check {

class RecentCalls {
 public:
  // A cache may be filled thousands of calls before a rare path reads it.
  void add(Case passed) {
    constexpr std::size_t kMostCalls = 4096;
    constexpr std::int64_t kLargestCall = 1 << 22;
    for (Call& call : passed.calls) {
      if (call.problem.shape.elements() > kLargestCall) continue;
      elements_ += call.problem.shape.elements();
      calls_.push_back(std::move(call));
      while (calls_.size() > kMostCalls || elements_ > 16 * kLargestCall) {
        elements_ -= calls_.front().problem.shape.elements();
        calls_.pop_front();
      }
    }
  }

  void clear() { *this = {}; }
  History history() const {
    return [this] { return std::vector(calls_.begin(), calls_.end()); };
  }

 private:
  std::deque<Call> calls_;
  std::int64_t elements_ = 0;
};

}  // namespace fp4check
