#include "ptx/emulator/races/load_trail.hpp"

#include <algorithm>

namespace fp4check::ptx::emulator {

void LoadTrail::begin(U32 rows) {
  rows_ = rows;
  runs_.clear();
  suspicions_.clear();
}

void LoadTrail::pass_barrier() {
  runs_.clear();
  for (Suspicion& suspicion : suspicions_) suspicion.takes_loads = false;
  std::erase_if(suspicions_, [](const Suspicion& suspicion) {
    return std::ranges::all_of(suspicion.holders, [](Lanes lanes) { return lanes == 0; });
  });
}

void LoadTrail::suspect(const Fault& race) {
  if (runs_.size() == kMostRuns) throw Fault(race);
  suspicions_.push_back({race, std::vector<Lanes>(rows_)});
  for (const Run& run : runs_) suspicions_.back().follow(run);
}

void LoadTrail::Suspicion::follow(const Run& run) {
  for (const Op* op = run.first;; ++op) {
    follow(*op, run.lanes);
    if (op->flow > Flow::kMergeWide) return;
  }
}

void LoadTrail::Suspicion::follow(const Op& op, Lanes lanes) {
  Lanes dependent = 0;
  for (const Slot source : op.source_slots()) {
    if (const bool is_constant = source % 2 != 0; !is_constant) dependent |= holders[source / sizeof(Row)] & lanes;
  }
  if (dependent != 0 && (!op.is_pure || op.has(kSharesSources))) throw Fault(race);
  if (takes_loads && op.has(kLoads) && (op.space == Space::kShared || op.space == Space::kGeneric)) dependent = lanes;
  for (const Slot result : op.result_slots()) {
    Lanes& holding = holders[result / sizeof(Row)];
    holding = (holding & ~lanes) | dependent;
  }
}

}  // namespace fp4check::ptx::emulator
