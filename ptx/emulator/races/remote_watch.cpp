#include "ptx/emulator/races/remote_watch.hpp"

#include <fmt/core.h>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

bool comes_before(const SharedTouch& earlier, Use earlier_use, const Block& block, U32 thread) {
  if (earlier.block == &block && block.order.comes_before(actor_of(earlier.thread), earlier.time, thread)) return true;
  // A relaxed arrival is the usual way to say that a block has read something.
  if (earlier_use == Use::kRead && earlier.time < block.cluster->time_of_relaxed_signal(*earlier.block)) return true;
  const Touch touch{.block = static_cast<U32>(earlier.block->number),
                    .time = earlier.time,
                    .thread = static_cast<U16>(earlier.thread)};
  return block.signals.has_received(touch, thread, false);
}

template <typename Visit>
void for_each_cell(const Block& block, U32 offset, U32 size, const Visit& visit) {
  const U32 cell_bytes = block.kernel->shadow_cell_bytes;
  for (U32 at = offset / cell_bytes * cell_bytes; at < offset + size; at += cell_bytes) visit(at);
}

}  // namespace

void RemoteWatch::visit(const Op& op, const Warp& warp, const Targets& targets, U32 size, Use use, Lanes changed) {
  for_each_lane(targets.remote, [&](int lane) {
    Block& owner = *targets.owners[lane];
    const auto offset = static_cast<U32>(targets.at[lane] - owner.shared.data());
    if (owner.cluster->is_watched())
      owner.remote_watch.take_visit({op, warp, lane, offset, size, use, has_lane(changed, lane)});
    if (use == Use::kWrite) {
      owner.shadow.write_from_afar(op, warp, lane, offset, size);
    } else {
      owner.shadow.read_from_afar(op, warp, lane, offset, size);
    }
  });
}

void RemoteWatch::take_visit(const Act& act) {
  Block& visitor = *act.warp.block;
  if (!visitor.cluster->has_met() && !visitor.signals.has_polled()) {
    act.warp.fail(act.op, act.lane, FaultKind::kRace,
                  fmt::format("a race: with no barrier of the cluster to show that another block has started, it {} "
                              "that block's shared memory",
                              verb_of(act.use)),
                  describe_shared(*owner_.kernel, act.offset));
  }
  pass_signal(act);
  const SharedTouch now{&visitor, act.warp.thread(act.lane), visitor.order.now(), act.op.place,
                        visitor.shadow.is_strong(act.op)};
  for_each_cell(owner_, act.offset, act.size, [&](U32 at) {
    CellTouches& visits = visits_[at];
    require_order(owner_.shadow.touches_at(at), act, at);
    require_order(visits, act, at);
    if (act.use == Use::kWrite) {
      if (act.changes || visits.writer.block == nullptr) visits.writer = now;
    } else {
      if (visits.readers[0].block != &visitor) visits.readers[1] = visits.readers[0];
      visits.readers[0] = now;
    }
  });
  visitor.work += 4;
}

void RemoteWatch::check_own(const Op& op, const Warp& warp, const Targets& targets, U32 size, Use use,
                            Lanes changed) const {
  if (visits_.empty() && op.strength == Strength::kWeak) return;
  for_each_lane(targets.shared, [&](int lane) {
    const auto offset = static_cast<U32>(targets.at[lane] - owner_.shared.data());
    const Act act{op, warp, lane, offset, size, use, has_lane(changed, lane)};
    pass_signal(act);
    for_each_cell(owner_, offset, size, [&](U32 at) {
      if (const auto visits = visits_.find(at); visits != visits_.end()) require_order(visits->second, act, at);
    });
  });
}

void RemoteWatch::require_order(const CellTouches& earlier, const Act& act, U32 offset) const {
  const Block& block = *act.warp.block;
  const auto require = [&](const SharedTouch& touch, Use use) {
    if (touch.block == nullptr || (touch.is_strong && block.shadow.is_strong(act.op))) return;
    if (comes_before(touch, use, block, act.warp.thread(act.lane))) return;
    act.warp.fail(act.op, act.lane, FaultKind::kRace,
                  fmt::format("a race in a cluster: one thread {} shared memory at {}, and with no release and "
                              "acquire between, another {} it",
                              verb_of(use), block.line_of(touch.place), verb_of(act.use)),
                  fmt::format("{} in rank {}, first used by thread {} of rank {}",
                              describe_shared(*owner_.kernel, offset), owner_.rank, touch.thread, touch.block->rank));
  };
  if (act.use == Use::kRead || act.changes) require(earlier.writer, Use::kWrite);
  if (!act.changes) return;
  for (const SharedTouch& reader : earlier.readers) require(reader, Use::kRead);
}

// A flag in shared memory hands data over as one in global memory does.
void RemoteWatch::pass_signal(const Act& act) const {
  if (!owner_.kernel->has_fence || !owner_.shadow.is_strong(act.op)) return;
  constexpr U32 kWordBytes = 4;
  for (U32 word = act.offset / kWordBytes * kWordBytes; word < act.offset + act.size; word += kWordBytes) {
    if (act.use == Use::kWrite) {
      owner_.cluster->signal(act.warp, owner_, word, !act.op.has(kReleases));
    } else {
      owner_.cluster->receive(act.warp, kLaneBits[act.lane], owner_, word);
    }
  }
}

}  // namespace fp4check::ptx::emulator
