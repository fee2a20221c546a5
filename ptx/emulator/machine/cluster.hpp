// Blocks that run side by side and reach each other's shared memory. A block that was launched alone is one too.
//
// Each block has its own clocks. So between blocks, only an access to shared memory that is still in flight is seen to
// race. Accesses to global memory are handed over as signals.
#pragma once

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

  void begin();
  // Null if the address names no block of the cluster.
  Block* owner_of(U32 address, const Block& own) const;

  // barrier.cluster. Threads that have ended count as arrived.
  void arrive(const Warp& warp, bool is_relaxed);
  Lanes lanes_that_may_pass(const Warp& warp);

  // For an mbarrier of `owner` that another block arrives at. A relaxed signal hands over only what fences cover.
  void signal(const Warp& warp, const Block& owner, U32 offset, bool is_relaxed);
  void receive(const Warp& warp, Lanes lanes, const Block& owner, U32 offset) const;

 private:
  struct Member {
    std::vector<U32> arrivals;  // Of each thread.
    Clock arriving, completed;
  };

  std::vector<Member> members_;
  U32 phase_ = 0;
  bool has_signals_ = false;
};

}  // namespace fp4check::ptx::emulator
