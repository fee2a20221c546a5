// Thirty-two threads that share an interpreter. Lanes that diverge become paths, which run one at a time.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/machine/kernel.hpp"
#include "ptx/emulator/races/load_trail.hpp"

namespace fp4check::ptx::emulator {

class Block;

struct Warp {
  std::array<U8*, 2> banks{};  // Its own rows, and the constants less one byte: see Slot.
  Lanes active = 0, live = 0;
  Block* block = nullptr;
  U32 index = 0;
  bool has_polled = false;  // It has looked for another warp's work, so that one should get a turn.
  std::array<Row, 3> thread_ids{};
  std::vector<U8> frames;  // Local memory, lane after lane.
  LoadTrail loads;

  template <typename Word>
  Word* row(Slot slot) const {
    return reinterpret_cast<Word*>(banks[slot & 1] + slot);
  }
  U32 thread(int lane) const { return index * kLanes + lane; }
  Lanes lanes_that_hold(Slot predicate) const {
    return active & lanes_where([words = row<U32>(predicate)](int lane) { return words[lane] != 0; });
  }

  // The report is `what` with the operation's source line, then the details and the thread.
  Fault fault(const Op& op, int lane, FaultKind kind, std::string_view what, std::string_view details) const;
  [[noreturn]] void fail(const Op& op, int lane, FaultKind kind, std::string_view what,
                         std::string_view details = {}) const;

  void prepare(Block& owner, U32 position);
  void start();
  // Until it waits for other warps or has had its turn. While the block is idle, its paths take turns too.
  void run(U32 idle_rounds);
  // Lets the lanes at a barrier go on, with the barrier's results.
  void leave_barrier(U32 true_count, U32 thread_count);

  bool is_ready() const { return !paths_.empty(); }
  // The operation at which it waits, or with which it will go on.
  const Op& next_op() const { return is_ready() ? ops_[paths_.back().position] : *waits_at_[first_of(live)]; }

 private:
  struct Path {
    U32 position = 0;
    Lanes lanes = 0;
  };

  // These return the operation to go on with, or null if the active lanes have to wait.
  const Op* continue_at(U32 position);
  const Op* branch(const Op& op);
  const Op* meet(const Op& op);

  void run_paths();
  const Op* run_straight(const Op* op);
  U32 enter(U32 basic_block);
  void add_path(U32 position, Lanes lanes);
  void resume(const Exchange& group);
  void wait_at(const Op& op, Lanes lanes);
  Lanes lanes_waiting_with(int lane, Lanes among) const;
  void exchange(const Op& op, Exchange& group);
  void deliver(const Op& op, const Exchange& group, Lanes lanes);
  void settle_meetings();
  void settle_barrier();

  const Op* ops_ = nullptr;
  const U32* block_starts_ = nullptr;
  U8* reached_ = nullptr;
  std::vector<Row> registers_;
  std::vector<Path> paths_;  // Those that can run, the lowest position last.
  Lanes meeting_ = 0, at_barrier_ = 0;
  std::array<const Op*, kLanes> waits_at_{};
};

// Copies those lanes of a row.
template <typename Word>
[[gnu::always_inline]] inline void blend(Word* to, const Word* from, Lanes lanes) {
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) {
    const Word mask = 0 - static_cast<Word>((lanes & kLaneBits[lane]) != 0);
    to[lane] = (from[lane] & mask) | (to[lane] & ~mask);
  }
}

}  // namespace fp4check::ptx::emulator
