// A call whose grids may be too large to run whole. Some blocks run, and this knows which of their results a whole run
// would have given too.
#pragma once

#include <mutex>
#include <set>
#include <vector>

#include "ptx/emulator/races/history.hpp"

namespace fp4check::ptx::emulator {

// A block stops here: it needs what was left out, or it takes too long.
struct Abandoned {};

class Sample {
 public:
  explicit Sample(U64 work) : work_(work) {}

  // Launches are counted when they are submitted, which is before any runs.
  void count_launch() { ++submitted_; }
  // Of very many launches, the first and the last few run.
  bool runs_next_launch();

  U64 work_of_a_block() const;
  // The blocks to run besides the first and the last, if each takes that much work: all, or some.
  std::vector<U64> further_blocks(const Extent& grid, U64 work_of_each) const;

  void abandon(U64 task, U64 block);
  // The task left blocks out, or did not run. What it wrote is final if its blocks do not build on each other's work.
  void leave_partial(U64 task, bool writes_are_final);
  bool is_partial() const { return last_partial_ != 0; }
  // Whether that write came with the first gap in the work, or after it.
  bool may_be_spoilt(const Touch& writer) const { return is_partial() && writer.task >= first_partial_; }

  // Whether a whole run would find the value that this wrote. `reader` is a task, or 0 after the last.
  bool is_certain(const Touch& writer, U32 reader = 0) const;

 private:
  U64 work_of_a_launch() const;

  U64 work_;
  U64 submitted_ = 0, started_ = 0;
  U32 first_partial_ = 0, last_partial_ = 0;
  bool last_writes_are_final_ = true;
  mutable std::mutex mutex_;
  std::set<std::pair<U32, U32>> abandoned_;
};

}  // namespace fp4check::ptx::emulator
