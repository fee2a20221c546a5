// Finds races on a block's shared memory with the loads, stores and atomics of other blocks of its cluster.
#pragma once

#include <array>
#include <unordered_map>

#include "ptx/emulator/races/shadow.hpp"

namespace fp4check::ptx::emulator {

// Members throw Fault. In `changed` are the lanes that write, and do not leave the bytes as they were.
class RemoteWatch {
 public:
  explicit RemoteWatch(Block& owner) : owner_(owner) {}

  // Each block's start calls this, and clearing a map that has once been large is slow even while it is empty.
  void clear() {
    if (!visits_.empty()) visits_.clear();
  }
  // For the lanes whose targets are in other blocks. Call it before the bytes are read, or after they are written.
  static void visit(const Op& op, const Warp& warp, const Targets& targets, U32 size, Use use, Lanes changed = 0);
  // For the lanes whose targets are in their own block, which is this one's.
  void check_own(const Op& op, const Warp& warp, const Targets& targets, U32 size, Use use, Lanes changed = 0) const;

 private:
  // One lane's access.
  struct Act {
    const Op& op;
    const Warp& warp;
    int lane;
    U32 offset, size;
    Use use;
    bool changes;
  };

  void take_visit(const Act& act);
  void require_order(const CellTouches& earlier, const Act& act, U32 offset) const;
  void pass_signal(const Act& act) const;

  Block& owner_;
  std::unordered_map<U32, CellTouches> visits_;  // By the offset of the shadow's cell.
};

}  // namespace fp4check::ptx::emulator
