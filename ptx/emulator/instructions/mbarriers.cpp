#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator::mbarriers {
namespace {

Targets locate_mbarriers(const Op& op, Warp& warp, Use use) {
  return locate_shared(op, warp, warp.active, {op.space, op.slots[op.results], op.value, 8, 8, use});
}

// Visits each mbarrier once, with the lanes that name it.
template <typename Visit>
void for_each_mbarrier(const Op& op, Warp& warp, const Visit& visit) {
  const Targets targets = locate_mbarriers(op, warp, Use::kRead);
  for_each_group(warp.active, targets.at.data(), [&](const U8* /*address*/, Lanes alike) {
    const int first = first_of(alike);
    visit(owner_of(warp, targets, first).async.mbarrier_at(op, warp, first, offset_of(warp, targets, first)), alike);
  });
}

void initialise(const Op& op, Warp& warp, void* /*result*/) {
  const Targets targets = locate_mbarriers(op, warp, Use::kWrite);
  for_each_lane(warp.active, [&](int lane) {
    warp.block->async.create_mbarrier(offset_of(warp, targets, lane), warp.row<U32>(op.slots[1])[lane]);
  });
  warp.block->shadow.write(op, warp, targets, 8, 0);
}

void invalidate(const Op& op, Warp& warp, void* /*result*/) {
  for_each_mbarrier(op, warp,
                    [&](const Mbarrier& barrier, Lanes) { warp.block->async.destroy_mbarrier(barrier.offset); });
}

// The state that an arrival returns holds the phase above the pending count.
void arrive_lanes(const Op& op, Warp& warp, void* result) {
  for_each_mbarrier(op, warp, [&](Mbarrier& barrier, Lanes lanes) {
    if (barrier.owner == warp.block) {
      warp.block->order.release(warp, lanes, barrier.arriving);
    } else {
      warp.block->cluster->signal(warp, *barrier.owner, barrier.offset, !op.has(kReleases));
    }
    for_each_lane(lanes, [&](int lane) {
      const U32 count = warp.row<U32>(op.slots[2])[lane];
      static_cast<U64*>(result)[lane] = U64{barrier.phase} << 32 | static_cast<U32>(barrier.pending);
      barrier.pending_bytes += warp.row<U32>(op.slots[3])[lane];
      if (warp.row<U32>(op.slots[4])[lane] != 0) barrier.expected -= count;
      barrier.arrive(op, warp, lane, count);
    });
  });
}

void add_bytes(const Op& op, Warp& warp, void* /*result*/) {
  for_each_mbarrier(op, warp, [&](Mbarrier& barrier, Lanes lanes) {
    for_each_lane(lanes, [&](int lane) {
      barrier.pending_bytes += S64{warp.row<S32>(op.slots[1])[lane]} * warp.row<S32>(op.slots[2])[lane];
      barrier.settle();
    });
  });
}

void test_phase(const Op& op, Warp& warp, void* result) {
  const U32* phases = warp.row<U32>(op.slots[2]);
  for_each_mbarrier(op, warp, [&](Mbarrier& barrier, Lanes lanes) {
    const Lanes ended = lanes & lanes_where([&](int lane) { return phases[lane] % 2 != barrier.phase % 2; });
    if (ended != 0) {
      warp.block->async.see_end_of_phase(barrier, warp, ended);
      warp.block->cluster->receive(warp, ended, *barrier.owner, barrier.offset);
    }
    warp.has_polled |= ended != lanes;
    barrier.is_awaited |= ended != lanes;
    for_each_lane(lanes, [&](int lane) { static_cast<U32*>(result)[lane] = stored(has_lane(ended, lane)); });
  });
}

}  // namespace

void create(Decoding& d) {
  const Address address = d.address(0, d.space());
  note_shared_write(d, 8);
  d.act(access_op(initialise, address), {address.base, d.word_at(1)});
}

void destroy(Decoding& d) {
  const Address address = d.address(0, d.space());
  d.act(access_op(invalidate, address), {address.base});
}

void arrive(Decoding& d) {
  const Address address = d.address(1, d.space());
  const bool expects = d.has("expect_tx");
  const Value count = !expects && d.operand_count() > 2 ? d.word_at(2) : d.word(1);
  const Value state = d.fresh(true);
  Op op = access_op(arrive_lanes, address);
  op.traits = kHandsOver | (d.has("relaxed") ? 0 : kReleases);
  d.emit(op, {&state, 1},
         std::array{address.base, count, expects ? d.word_at(2) : d.word(0), d.word(d.has("arrive_drop"))});
  d.result(state);
}

void change_bytes(Decoding& d) {
  const Address address = d.address(0, d.space());
  d.act(access_op(add_bytes, address), {address.base, d.word_at(1), d.word(d.has("expect_tx") ? 1 : -1)});
}

void test(Decoding& d) {
  const Address address = d.address(1, d.space());
  const Value phase = d.has("parity") ? d.word_at(2) : field_of(d, d.source(2), 32, 32);
  if (d.has("try_wait")) d.ignore_from(3);  // How long it may wait.
  const Value ended = d.fresh(false);
  d.emit(access_op(test_phase, address), {&ended, 1}, std::array{address.base, phase});
  d.result(ended, type_named("pred"));
}

void pending_count(Decoding& d) { d.result(d.narrowed(d.source(1)), type_named("u32")); }

}  // namespace fp4check::ptx::emulator::mbarriers
