// Blocks that run side by side and reach each other's shared memory. A block that was launched alone is one too.
//
// Each block has its own clocks, so accesses are handed from one to another as signals.
#pragma once

#include <array>
#include <vector>

#include "ptx/emulator/races/order.hpp"

namespace fp4check::ptx::emulator {

// The top byte of a shared address tells whose memory it is. Code for pairs clears bit 24 of an address of its own to
// reach the even block (Sm100MmaPeerBitMask in cute/arch/copy_sm100_tma.hpp), so there that bit is set.
inline constexpr U32 kOwnerShift = 24, kOffsetMask = (1 << kOwnerShift) - 1;
inline constexpr U32 kOwnInAPair = 1 << kOwnerShift, kFirstRank = 0x20;
inline constexpr U32 kMostClusterBlocks = 16;

class Cluster {
 public:
  std::vector<Block*> blocks;  // By rank.
  std::vector<U64> waiting;    // The numbers of the clusters that would run next in its place, which it may cancel.

  void begin(const Kernel& kernel);
  // Whether its blocks may load and store in each other's shared memory.
  bool is_watched() const { return is_watched_; }
  // Null if the address names no block of the cluster.
  Block* owner_of(U32 address, const Block& own) const;

  // barrier.cluster. Threads that have ended count as arrived.
  void arrive(const Warp& warp, bool is_relaxed);
  Lanes lanes_that_may_pass(const Warp& warp);
  bool has_met() const { return phase_ > 0; }

  // For an mbarrier or a flag of `owner`. A relaxed signal hands over only what fences cover.
  void signal(const Warp& warp, const Block& owner, U32 offset, bool is_relaxed);
  void receive(const Warp& warp, Lanes lanes, const Block& owner, U32 offset) const;
  // Of the block's latest, by its own clock.
  U32 time_of_relaxed_signal(const Block& block) const;

 private:
  struct Member {
    std::vector<U32> arrivals;  // Of each thread.
    Clock arriving, completed;
  };

  std::vector<Member> members_;
  U32 phase_ = 0;
  std::array<U32, kMostClusterBlocks> relaxed_signals_{};
  bool has_signals_ = false, is_watched_ = false;
};

}  // namespace fp4check::ptx::emulator
