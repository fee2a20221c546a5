// Where lanes wait for each other: shuffles, votes and the like, and the way into a barrier.
#include <fmt/core.h>

#include "ptx/emulator/machine/block.hpp"
#include "ptx/emulator/machine/warp.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr int kMaskSlot = 2, kFirstInputSlot = 3;
constexpr int kBarrierSlot = 2, kThreadsSlot = 3, kPredicateSlot = 4;

}  // namespace

void Warp::wait_at(const Op& op, Lanes lanes) {
  if (lanes == live) return waits_at_.fill(&op);
  for_each_lane(lanes, [&](int lane) { waits_at_[lane] = &op; });
}

void Warp::resume(const Exchange& group) {
  for_each_group(group.lanes, waits_at_.data(), [&](const Op* op, Lanes lanes) {
    deliver(*op, group, lanes);
    add_path(static_cast<U32>(op - ops_) + 1, lanes);
  });
}

void Warp::exchange(const Op& op, Exchange& group) {
  reinterpret_cast<Collective>(op.value)(group);
  block->work += 10;
  if (group.undefined != 0) block->footprint.doubts.insert({Doubt::kAbsentLane, op.place});
  for_each_lane(group.undefined, [&](int lane) { group.out[0].words[lane] = block->conditions->poison; });
  if (op.has(kHandsOver)) return block->order.synchronise_lanes(*this, group.lanes);
  block->order.note_exchange(*this, group.lanes);
  block->signals.share_receipts(*this, group.lanes);
}

void Warp::deliver(const Op& op, const Exchange& group, Lanes lanes) {
  for (int i = 0; i < 2; ++i) blend(row<U32>(op.slots[i]), group.out[i].words.data(), lanes);
}

const Op* Warp::meet(const Op& op) {
  Lanes incomplete = 0;
  for_each_group(active, row<U32>(op.slots[kMaskSlot]), [&](Lanes mask, Lanes alike) {
    if ((alike & ~mask) != 0) {
      fail(op, first_of(alike & ~mask), FaultKind::kWrongMask,
           "a lane runs a warp-wide instruction whose mask leaves it out", fmt::format("the mask is {:#010x}", mask));
    }
    if (alike != (mask & live)) {
      incomplete |= alike;
      return;
    }
    Exchange group;
    group.lanes = alike;
    for (int i = 0; i < 3; ++i) group.in[i] = row<U32>(op.slots[kFirstInputSlot + i]);
    exchange(op, group);
    deliver(op, group, alike);
  });
  if (incomplete != 0) {
    wait_at(op, incomplete);
    meeting_ |= incomplete;
    active &= ~incomplete;
    settle_meetings();
  }
  return active == 0 ? nullptr : continue_at(static_cast<U32>(&op - ops_) + 1);
}

// Lanes may meet from different places in the code, if the instruction and the mask are the same.
Lanes Warp::lanes_waiting_with(int lane, Lanes among) const {
  const auto mask_of = [this](int other) { return row<U32>(waits_at_[other]->slots[kMaskSlot])[other] & live; };
  Lanes alike = 0;
  for_each_lane(among, [&](int other) {
    if (waits_at_[other]->value == waits_at_[lane]->value && mask_of(other) == mask_of(lane)) alike |= kLaneBits[other];
  });
  return alike;
}

void Warp::settle_meetings() {
  for (Lanes rest = meeting_; rest != 0;) {
    const int first = first_of(rest);
    const Lanes alike = lanes_waiting_with(first, rest);
    rest &= ~alike;
    if (alike != (row<U32>(waits_at_[first]->slots[kMaskSlot])[first] & live)) continue;
    std::array<Row, 3> inputs{};
    Exchange group{.lanes = alike};
    for (int i = 0; i < 3; ++i) {
      group.in[i] = inputs[i].words.data();
      for_each_lane(alike, [&](int lane) {
        inputs[i].words[lane] = row<U32>(waits_at_[lane]->slots[kFirstInputSlot + i])[lane];
      });
    }
    exchange(*waits_at_[first], group);
    meeting_ &= ~alike;
    resume(group);
  }
}

// A warp arrives once all its threads have.
void Warp::settle_barrier() {
  if (live == 0 || at_barrier_ != live) return;
  const int first = first_of(live);
  const Op& op = *waits_at_[first];
  const U32 barrier = row<U32>(op.slots[kBarrierSlot])[first];
  U32 true_count = 0;
  for_each_group(live, waits_at_.data(), [&](const Op* own, Lanes lanes) {
    const U32* barriers = row<U32>(own->slots[kBarrierSlot]);
    const U32* predicates = row<U32>(own->slots[kPredicateSlot]);
    if (const Lanes astray = lanes & lanes_where([&](int lane) { return barriers[lane] != barrier; }); astray != 0) {
      fail(*own, first_of(astray), FaultKind::kDeadlock, "it hangs: lanes of a warp wait at different barriers");
    }
    if (own != &op && (own->value & op.value & kAligned) != 0) {
      fail(*own, first_of(lanes), FaultKind::kMisuse, "a warp comes to a barrier in divergent code",
           fmt::format("lane {} is at {}", first, block->line_of(op.place)));
    }
    true_count += std::popcount(lanes & lanes_where([&](int lane) { return predicates[lane] != 0; }));
  });
  block->arrive(*this, op, barrier, row<U32>(op.slots[kThreadsSlot])[first], true_count);
}

void Warp::leave_barrier(U32 true_count, U32 thread_count) {
  Exchange counts;
  counts.out[0].words.fill(true_count);
  counts.out[1].words.fill(thread_count);
  counts.lanes = live;
  resume(counts);
  at_barrier_ = 0;
}

}  // namespace fp4check::ptx::emulator
