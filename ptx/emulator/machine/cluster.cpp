#include "ptx/emulator/machine/cluster.hpp"

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

void Cluster::begin() {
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

void Cluster::arrive(const Warp& warp) {
  Block& block = *warp.block;
  members_.resize(blocks.size(), {std::vector<U32>(volume(block.launch->block))});
  Member& member = members_[block.rank];
  block.order.release(warp, warp.active, member.arriving);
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
  if (passing != 0) warp.block->order.acquire(warp, passing, own.completed);
  return passing;
}

}  // namespace fp4check::ptx::emulator
