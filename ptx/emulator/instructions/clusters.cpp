// What blocks of a cluster need beyond loads and stores: their barrier, each other's addresses, st.async, and taking
// over the work of a cluster that has not begun.
#include <cstring>
#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/landing.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"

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

// Its sources are the address, the mbarrier and the words.
void store_words(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    std::array<U32, 10> words{};
    for (int i = 0; i < op.sources; ++i) words.at(i) = warp.row<U32>(op.slots.at(i))[lane];
    const U32 size = 4 * (op.sources - 2);
    land(op, warp, lane, {words[0], words[1], size, size}, {reinterpret_cast<const U8*>(&words[2]), size});
  });
}

// The answer holds the coordinates of the cluster's first block, and then whether there is one.
void take_cluster(const Op& op, Warp& warp, void* /*result*/) {
  Cluster& cluster = *warp.block->cluster;
  const Launch& launch = *warp.block->launch;
  for_each_lane(warp.active, [&](int lane) {
    std::array<U32, 4> answer{~0U, ~0U, ~0U, 0};
    if (!cluster.waiting.empty()) {
      const Extent place = position_in(launch.clusters(), cluster.waiting.back());
      cluster.waiting.pop_back();
      answer = {place[0] * launch.cluster[0], place[1] * launch.cluster[1], place[2] * launch.cluster[2], 1};
    }
    const std::optional<U32> all = op.value != 0 ? std::optional((1U << cluster.blocks.size()) - 1) : std::nullopt;
    land(op, warp, lane, {warp.row<U32>(op.slots[0])[lane], warp.row<U32>(op.slots[1])[lane], 16, 16, all},
         {reinterpret_cast<const U8*>(answer.data()), sizeof answer});
  });
}

}  // namespace

void arrive(Decoding& d) {
  d.act({.run = [](const Op& op, Warp& warp, void*) { warp.block->cluster->arrive(warp, !op.has(kReleases)); },
         .traits = static_cast<U16>(kHandsOver | (d.has("relaxed") ? 0 : kReleases))});
}

void wait(Decoding& d) { poll(d, {.run = test_barrier}); }

void map_address(Decoding& d) {
  constexpr auto kMap = []<typename T>(T address, U32 rank) {
    return static_cast<T>((address & ~T{0xFFU << kOwnerShift}) | (kFirstRank + rank) << kOwnerShift);
  };
  d.kernel.maps_shared_addresses = true;
  const Value address = d.source(1);
  d.result(address.is_wide() ? d.apply_as<U64>(kMap, address, d.word_at(2))
                             : d.apply_as<U32>(kMap, address, d.word_at(2)));
}

void rank_of(Decoding& d) { d.result(d.compute(find_rank, false, {d.narrowed(d.source(1))}), type_named("u32")); }

void store(Decoding& d) {
  std::vector sources{address_at(d, 0, Space::kShared), address_at(d, 2, Space::kShared)};
  for (const Operand& item : d.items(1)) {
    const Value value = d.source(item, d.type());
    sources.push_back(d.narrowed(value));
    if (value.is_wide()) sources.push_back(field_of(d, value, 32, 32));
  }
  note_shared_write(d, 4);
  d.emit({.run = store_words, .traits = kHandsOver}, {}, sources);
}

void try_to_cancel(Decoding& d) {
  d.kernel.cancels_clusters = true;
  d.act({.run = take_cluster, .traits = kHandsOver, .value = d.has("multicast::cluster::all")},
        {address_at(d, 0, Space::kShared), address_at(d, 1, Space::kShared)});
}

void read_answer(Decoding& d) {
  const std::array<Value, 2> halves = d.halves(1);
  const auto word = [&](int index) { return field_of(d, halves.at(index / 2), index % 2 * 32, 32); };
  if (d.has("is_canceled")) return d.result(d.apply([](U32 is_set) { return is_set != 0; }, word(3)));
  int index = std::max(0, d.which({"get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z"}));
  for (const Operand& item : d.items(0)) d.result(item, word(index++), d.type());
}

}  // namespace fp4check::ptx::emulator::clusters
