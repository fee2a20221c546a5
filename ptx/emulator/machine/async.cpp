#include "ptx/emulator/machine/async.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <utility>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

void CopyGroups::wait(U32 pending, Shadow& shadow, U32 actor) {
  auto copy = copies_.begin();
  for (; copy != copies_.end() && committed_ - copy->group > pending; ++copy) shadow.end_copy(*copy, actor);
  copies_.erase(copies_.begin(), copy);
}

void CopyGroups::wait_for_writes(U32 pending, const Op& op, const Warp& warp, int lane) {
  auto write = writes_.begin();
  for (; write != writes_.end() && committed_ - write->group > pending; ++write) {
    Targets targets{.watched = kLaneBits[lane]};
    targets.at[lane] = write->at;
    targets.regions[lane] = write->region;
    GlobalWatch(op, warp, targets, write->size).end_bulk_write(lane);
  }
  writes_.erase(writes_.begin(), write);
}

void Mbarrier::arrive(const Op& op, const Warp& warp, int lane, U32 count) {
  if (count > pending) warp.fail(op, lane, FaultKind::kMisuse, "more threads arrive at an mbarrier than it expects");
  pending -= count;
  settle();
}

void Mbarrier::settle() {
  if (pending != 0 || pending_bytes != 0) return;
  ++phase;
  pending = expected;
  completed = arriving;
  ended.insert(ended.end(), tracked.begin(), tracked.end());
  tracked.clear();
  ended_commits.insert(ended_commits.end(), commits.begin(), commits.end());
  commits.clear();
  is_awaited = false;
}

void AsyncState::begin(U32 warps) {
  if (has_copies_) {
    for (auto& queues : groups_) {
      for (CopyGroups& groups : queues) groups.clear();
    }
  }
  has_copies_ = false;
  groups_.resize(std::size_t{warps} * kLanes);
  mbarriers_.clear();
}

void AsyncState::require_bulk_stores_awaited(const std::vector<Warp>& warps) {
  for (std::size_t thread = 0; has_copies_ && thread < groups_.size(); ++thread) {
    const std::vector<Copy>& copies = groups_[thread][kBulkCopies].copies();
    const auto copy = std::ranges::find(copies, false, &Copy::may_outlast_block);
    if (copy == copies.end()) continue;
    warps[thread / kLanes].fail({.place = copy->place}, static_cast<int>(thread % kLanes), FaultKind::kRace,
                                "a race: the block ends, and nothing has awaited the copy out of its shared memory");
  }
}

std::string AsyncState::describe_waits() const {
  constexpr int kMost = 3;
  std::string text;
  for (int count = 0; const Mbarrier& barrier : mbarriers_) {
    if (!barrier.is_awaited || ++count > kMost) continue;
    text += fmt::format("{}phase {} of the mbarrier at {} lacks {} arrivals and {} bytes", text.empty() ? "" : "; ",
                        barrier.phase, describe_shared(*block_.kernel, barrier.offset), barrier.pending,
                        barrier.pending_bytes);
  }
  return text;
}

void AsyncState::create_mbarrier(U32 offset, U32 count) {
  destroy_mbarrier(offset);
  mbarriers_.push_back({offset, static_cast<U32>(mbarriers_.size() % kCopyActors), count, count, 0, &block_});
  mbarriers_.back().has_valid_count = count >= 1 && count < 1 << 20;
}

void AsyncState::destroy_mbarrier(U32 offset) {
  std::erase_if(mbarriers_, [offset](const Mbarrier& barrier) { return barrier.offset == offset; });
}

Mbarrier& AsyncState::mbarrier_at(const Op& op, const Warp& warp, int lane, U32 offset) {
  const auto barrier = std::ranges::find(mbarriers_, offset, &Mbarrier::offset);
  if (barrier == mbarriers_.end()) {
    warp.fail(op, lane, FaultKind::kMisuse, "it uses an mbarrier that is not yet initialised",
              describe_shared(*block_.kernel, offset));
  }
  // Not before, since libraries give a count of 0 to those that a configuration leaves unused.
  if (!barrier->has_valid_count) {
    warp.fail(op, lane, FaultKind::kMisuse, "an mbarrier's count is out of range",
              fmt::format("{}, at {}", barrier->expected, describe_shared(*block_.kernel, offset)));
  }
  if (warp.block == &block_) block_.shadow.observe(op, warp, lane, offset);
  return *barrier;
}

void AsyncState::see_end_of_phase(Mbarrier& barrier, const Warp& warp, Lanes lanes) {
  if (!barrier.ended.empty() || !barrier.ended_commits.empty()) {
    for (const Copy& copy : std::exchange(barrier.ended, {}))
      copy.owner == &block_ ? block_.shadow.end_copy(copy, barrier.actor) : copy.owner->shadow.end_copy(copy);
    for (const auto& [owner, count] : std::exchange(barrier.ended_commits, {}))
      owner->tensor_memory.end_operations(count, owner == &block_ ? std::optional(barrier.actor) : std::nullopt);
    block_.order.release_actor(barrier.actor, barrier.arriving);
    block_.order.release_actor(barrier.actor, barrier.completed);
  }
  block_.order.acquire(warp, lanes, barrier.completed);
}

}  // namespace fp4check::ptx::emulator
