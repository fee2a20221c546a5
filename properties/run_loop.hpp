// Runs cases and accounts for each. Commands differ only in where the cases come from and when they stop.
#pragma once

#include <functional>
#include <vector>

#include <deque>
#include "properties/check_result.hpp"
#include "properties/prefetcher.hpp"
#include "properties/shrinking/reproduce.hpp"

namespace fp4check {

// The last calls that passed, for a failure that needs one of them.
class RecentCalls {
 public:
  // A cache may be filled thousands of calls before a rare path reads it.
  void add(Case passed) {
    constexpr std::size_t kMostCalls = 4096;
    constexpr std::int64_t kLargestCall = 1 << 22;
    for (Call& call : passed.calls) {
      if (size_of(call) > kLargestCall || call.spread) continue;
      elements_ += size_of(call);
      calls_.push_back(std::move(call));
      while (calls_.size() > kMostCalls || elements_ > 16 * kLargestCall) {
        elements_ -= size_of(calls_.front());
        calls_.pop_front();
      }
    }
  }

  void clear() { *this = {}; }
  History history() const {
    return [this] { return std::vector(calls_.begin(), calls_.end()); };
  }

 private:
  static std::int64_t size_of(const Call& call) {
    return call.problem.shape.elements() + std::ssize(call.problem.b.values.bytes);
  }

  std::deque<Call> calls_;
  std::int64_t elements_ = 0;
};

class RunLoop {
 public:
  // Returns false if the failure was a timeout that did not come again.
  using Examiner = std::function<bool(Failure failure, const History& history)>;

  // Counts::judged_shapes records the `named` shapes.
  RunLoop(Judge& judge, Examiner examine, std::vector<Shape> named = {});

  // Nothing if a known crash kept the case from being run. `observe` sees the calls and their trial before any
  // experiment is made.
  using Observer = std::function<void(const PreparedCase& prepared, const Trial& trial)>;
  std::optional<Symptom> run(PreparedCase prepared, Isolation isolation, const Observer& observe = {});
  // A saved case, as it was saved and in a new process.
  Symptom replay(const Case& saved, int threads);

  Counts& counts() { return counts_; }
  // What crashes and hangs have cost, in the units of Judge::work.
  double work_lost() const { return work_lost_; }
  // Of the emulator on the cases, without the experiments on their failures.
  std::int64_t emulator_work() const { return emulator_work_; }

 private:
  void count(const PreparedCase& prepared, const Trial& trial);

  Judge& judge_;
  Examiner examine_;
  std::vector<Shape> named_;
  Counts counts_;
  RecentCalls recent_;
  double work_lost_ = 0;
  std::int64_t emulator_work_ = 0;
};

}  // namespace fp4check
