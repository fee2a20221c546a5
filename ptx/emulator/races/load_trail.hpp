// Tells whether a warp uses what it has loaded from shared memory since its block's last barrier. A race on a value
// that is dropped harms nothing, and pipelines have one: they fetch the next tile into registers even after the last.
#pragma once

#include <vector>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

class LoadTrail {
 public:
  void begin(U32 rows);

  // Call it before those lanes run the operations from `first` to the next branch or wait.
  void add(const Op* first, Lanes lanes) {
    for (Suspicion& suspicion : suspicions_) suspicion.follow({first, lanes});
    if (runs_.size() < kMostRuns) runs_.push_back({first, lanes});
  }
  void pass_barrier();

  // One of those loads races. The fault is thrown once the warp uses any of their values, which may be at once.
  void suspect(const Fault& race);
  bool is_suspect() const { return !suspicions_.empty() && suspicions_.back().takes_loads; }

 private:
  struct Run {
    const Op* first = nullptr;
    Lanes lanes = 0;
  };

  struct Suspicion {
    Fault race;
    std::vector<Lanes> holders;  // For each row of registers, the lanes that depend on a suspect load.
    bool takes_loads = true;     // Until the next barrier.

    void follow(const Run& run);
    void follow(const Op& op, Lanes lanes);
  };

  static constexpr std::size_t kMostRuns = 1024;  // After more, some value is taken to have been used.

  U32 rows_ = 0;
  std::vector<Run> runs_;  // Since the barrier.
  std::vector<Suspicion> suspicions_;
};

}  // namespace fp4check::ptx::emulator
