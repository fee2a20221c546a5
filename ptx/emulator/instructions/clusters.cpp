// What blocks of a cluster need beyond loads and stores: their barrier, and each other's addresses.
#include "ptx/emulator/instructions/accessing.hpp"

namespace fp4check::ptx::emulator::clusters {
namespace {

void test_barrier(const Op& /*op*/, Warp& warp, void* result) {
  const Lanes passing = warp.block->cluster->lanes_that_may_pass(warp);
  warp.has_polled |= passing != warp.active;
  for_each_lane(warp.active, [&](int lane) { static_cast<U32*>(result)[lane] = stored(has_lane(passing, lane)); });
}

void find_rank(const Op& op, Warp& warp, void* result) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const Block* owner = warp.block->cluster->owner_of(warp.row<U32>(op.slots[1])[lane], *warp.block);
    static_cast<U32*>(result)[lane] = owner == nullptr ? 0 : owner->rank;
  }
}

}  // namespace

void arrive(Decoding& d) {
  d.act({.run = [](const Op&, Warp& warp, void*) { warp.block->cluster->arrive(warp); }, .traits = kHandsOver});
}

void wait(Decoding& d) {
  const U32 waiting = d.new_block(), after = d.new_block();
  d.jump(waiting);
  d.continue_in(waiting);
  const Value may_pass = d.fresh(false);
  d.emit({.run = test_barrier}, {&may_pass, 1}, {});
  d.branch(may_pass, after, waiting);
  d.continue_in(after);
}

void map_address(Decoding& d) {
  constexpr auto kMap = []<typename T>(T address, U32 rank) {
    return static_cast<T>((address & ~T{0xFFU << kOwnerShift}) | (kFirstRank + rank) << kOwnerShift);
  };
  const Value address = d.source(1);
  d.result(address.is_wide() ? d.apply_as<U64>(kMap, address, d.word_at(2))
                             : d.apply_as<U32>(kMap, address, d.word_at(2)));
}

void rank_of(Decoding& d) { d.result(d.compute(find_rank, false, {d.narrowed(d.source(1))}), type_named("u32")); }

}  // namespace fp4check::ptx::emulator::clusters
