#include "ptx/emulator/machine/cluster.hpp"

#include "ptx/emulator/machine/block.hpp"
#include "ptx/emulator/races/global_watch.hpp"

namespace fp4check::ptx::emulator {
namespace {

// A block may arrive again before another has left its wait. That arrival must hand the other nothing yet.
constexpr U32 offset_of_the_barrier(U32 phase) { return kOffsetMask - phase % 2; }

// Flags are found by their host addresses. Later blocks reuse those of shared memory, so this is one that no memory
// has.
const U8* flag_address(const Block& owner, U32 offset) {
  return reinterpret_cast<const U8*>(U64{1} << 63 | owner.number << kOwnerShift | offset);
}

}  // namespace

void Cluster::begin(const Kernel& kernel) {
  is_watched_ = blocks.size() > 1 && kernel.maps_shared_addresses;
  relaxed_signals_ = {};
  has_signals_ = false;
  phase_ = 0;
  members_.clear();
}

Block* Cluster::owner_of(U32 address, const Block& own) const {
  const U32 top = address >> kOwnerShift;
  U32 rank = top - kFirstRank;
  if (top == 0) rank = own.kernel->has_pairs ? own.rank & ~1U : own.rank;
  if (top == 1 && own.kernel->has_pairs) rank = own.rank;
  return rank < blocks.size() ? blocks[rank] : nullptr;
}

void Cluster::arrive(const Warp& warp, bool is_relaxed) {
  Block& block = *warp.block;
  members_.resize(blocks.size(), {std::vector<U32>(volume(block.launch->block))});
  Member& member = members_[block.rank];
  block.order.release(warp, warp.active, member.arriving);
  signal(warp, *blocks.front(), offset_of_the_barrier(member.arrivals[warp.thread(first_of(warp.active))]), is_relaxed);
  for_each_lane(warp.active, [&](int lane) { ++member.arrivals[warp.thread(lane)]; });
}

Lanes Cluster::lanes_that_may_pass(const Warp& warp) {
  if (members_.empty()) return 0;
  const auto has_arrived = [this](const Block* block) {
    const std::vector<U32>& arrivals = members_[block->rank].arrivals;
    for (U32 thread = 0; thread < arrivals.size(); ++thread) {
      if (arrivals[thread] <= phase_ && block->is_live(thread)) return false;
    }
    return true;
  };
  if (std::ranges::all_of(blocks, has_arrived)) {
    ++phase_;
    for (Member& member : members_) member.completed = member.arriving;
  }
  const Member& own = members_[warp.block->rank];
  Lanes passing = 0;
  for_each_lane(warp.active,
                [&](int lane) { passing |= own.arrivals[warp.thread(lane)] <= phase_ ? kLaneBits[lane] : 0; });
  if (passing == 0) return 0;
  warp.block->order.acquire(warp, passing, own.completed);
  receive(warp, passing, *blocks.front(), offset_of_the_barrier(own.arrivals[warp.thread(first_of(passing))] - 1));
  return passing;
}

void Cluster::signal(const Warp& warp, const Block& owner, U32 offset, bool is_relaxed) {
  Signals& signals = warp.block->signals;
  if (!is_watched_ && (blocks.size() == 1 || !signals.has_news())) return;
  if (is_relaxed) relaxed_signals_[warp.block->rank] = warp.block->order.tick();
  has_signals_ = true;
  const std::scoped_lock lock(owner.launch_watch->mutex);
  signals.send(is_relaxed ? signals.compose({}, warp) : signals.compose_release(warp), flag_address(owner, offset), 1);
}

void Cluster::receive(const Warp& warp, Lanes lanes, const Block& owner, U32 offset) const {
  if (!has_signals_) return;
  const std::scoped_lock lock(owner.launch_watch->mutex);
  warp.block->signals.acquire(warp, lanes, flag_address(owner, offset));
}

U32 Cluster::time_of_relaxed_signal(const Block& block) const { return relaxed_signals_[block.rank]; }

}  // namespace fp4check::ptx::emulator
