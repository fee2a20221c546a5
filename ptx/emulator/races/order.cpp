#include "ptx/emulator/races/order.hpp"

#include <algorithm>

namespace fp4check::ptx::emulator {
namespace {

// Lanes that have ended are counted with the live ones, so that they do not split the warp's group.
Lanes with_ended(const Warp& warp, Lanes lanes) { return lanes == warp.live ? kAllLanes : lanes; }

}  // namespace

void Order::begin(U32 warps) {
  actors_ = actor_of(warps * kLanes);
  groups_.resize(warps);
  clocks_.resize(std::max<std::size_t>(clocks_.size(), std::size_t{warps} * kLanes));
  for (std::size_t warp = 0; warp < warps; ++warp) clocks_[warp * kLanes].resize(actors_);
  start_ = tick();
  order_all();
}

void Order::order_all() {
  floor_ = tick();
  std::ranges::fill(groups_, ClockGroups{});
}

void Order::join(Clock& into, const Clock& from) const {
  into.resize(actors_);
  U32* to = into.data();
  const U32* other = from.data();
  const std::size_t count = std::min<std::size_t>(actors_, from.size());
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) to[i] = to[i] < other[i] ? other[i] : to[i];
}

bool Order::comes_before(const Step& step, U32 thread) const {
  for (Lanes rest = step.lanes; rest != 0; rest &= rest - 1) {
    if (comes_before(actor_of(step.warp * kLanes + first_of(rest)), step.time, thread)) return true;
  }
  return false;
}

bool Order::comes_before(const Step& step, const Warp& warp) const {
  return (step.warp == warp.index && (step.lanes & warp.active) != 0) ||
         comes_before(step, warp.thread(first_of(warp.active)));
}

Clock Order::all_before(const Warp& warp) {
  Clock clock(actors_, floor_);
  release(warp, warp.active, clock);
  return clock;
}

void Order::advance(const Warp& warp, Lanes lanes, Clock& clock) {
  Row times;
  times.words.fill(tick());
  blend(&clock[actor_of(warp.thread(0))], times.words.data(), lanes);
}

Lanes Order::isolate(const Warp& warp, Lanes lanes) {
  ClockGroups& groups = groups_[warp.index];
  if (lanes == kAllLanes) return groups.leaders;
  for_each_lane(groups.leaders, [&](int leader) {
    const Lanes members = lanes_where([&](int lane) { return groups.leader_of[lane] == leader; });
    const Lanes leaving = members & (has_lane(lanes, leader) ? ~lanes : lanes);
    if (leaving == 0) return;
    const int next = first_of(leaving);
    groups.leaders |= kLaneBits[next];
    clocks_[warp.thread(next)] = clocks_[warp.thread(leader)];
    for_each_lane(leaving, [&](int lane) { groups.leader_of[lane] = static_cast<U8>(next); });
  });
  return groups.leaders & lanes;
}

Clock& Order::unite(const Warp& warp, Lanes lanes) {
  const int leader = first_of(lanes);
  Clock& clock = clocks_[warp.thread(leader)];
  if (const Lanes others = isolate(warp, lanes) & ~kLaneBits[leader]; others != 0) {
    ClockGroups& groups = groups_[warp.index];
    for_each_lane(others, [&](int other) { join(clock, clocks_[warp.thread(other)]); });
    for_each_lane(lanes, [&](int lane) { groups.leader_of[lane] = static_cast<U8>(leader); });
    groups.leaders &= ~others;
  }
  return clock;
}

void Order::synchronise_lanes(const Warp& warp, Lanes lanes) {
  lanes = with_ended(warp, lanes);
  advance(warp, lanes, unite(warp, lanes));
}

void Order::note_exchange(const Warp& warp, Lanes lanes) {
  exchanges_[warp.index] = tick();
  if (!std::has_single_bit(groups_[warp.index].leaders)) unite(warp, with_ended(warp, lanes));
}

void Order::release(const Warp& warp, Lanes lanes, Clock& into) {
  Lanes leaders = 0;
  for_each_lane(lanes, [&](int lane) { leaders |= kLaneBits[groups_[warp.index].leader_of[lane]]; });
  for_each_lane(leaders, [&](int leader) { join(into, clocks_[warp.thread(leader)]); });
  advance(warp, with_ended(warp, lanes), into);
}

void Order::acquire(const Warp& warp, Lanes lanes, const Clock& from) {
  for_each_lane(isolate(warp, with_ended(warp, lanes)), [&](int leader) { join(clocks_[warp.thread(leader)], from); });
}

void Order::release_actor(U32 actor, Clock& into) {
  into.resize(actors_);
  into[actor] = tick();
}

}  // namespace fp4check::ptx::emulator
