// Runs cases and accounts for each. Commands differ only in where the cases come from and when they stop.
#pragma once

#include <functional>
#include <vector>

#include "properties/check_result.hpp"
#include "properties/prefetcher.hpp"
#include "properties/shrinking/history.hpp"

namespace fp4check {

class RunLoop {
 public:
  // Returns false if the failure was a timeout that did not come again.
  using Examiner = std::function<bool(Failure failure, const History& history)>;

  // Counts::judged_shapes records the `named` shapes.
  RunLoop(Lab& lab, Examiner examine, std::vector<Shape> named = {});

  // Nothing if a known crash kept the case from being run. `observe` sees the calls and their trial before any
  // experiment is made.
  using Observer = std::function<void(const PreparedCase& prepared, const Trial& trial)>;
  std::optional<Symptom> run(PreparedCase prepared, Isolation isolation, const Observer& observe = {});
  // A saved case, as it was saved and in a new process.
  Symptom replay(const Case& saved, int threads);

  Counts& counts() { return counts_; }
  // What crashes and hangs have cost, in the units of Lab::work.
  double work_lost() const { return work_lost_; }
  // Of the emulator on the cases, without the experiments on their failures.
  std::int64_t emulator_work() const { return emulator_work_; }

 private:
  void count(const PreparedCase& prepared, const Trial& trial);

  Lab& lab_;
  Examiner examine_;
  std::vector<Shape> named_;
  Counts counts_;
  RecentCalls recent_;
  double work_lost_ = 0;
  std::int64_t emulator_work_ = 0;
};

}  // namespace fp4check
