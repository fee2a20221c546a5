// Which accesses of a block come before which, as vector clocks.
//
// Time advances at each synchronisation. An access by an actor at some time comes before whatever a thread does now
// if the thread's clock for that actor is past that time. Time never restarts, so old clocks need no clearing.
#pragma once

#include <array>
#include <vector>

#include "ptx/emulator/machine/warp.hpp"

namespace fp4check::ptx::emulator {

using Clock = std::vector<U32>;  // For each actor.

// An actor is whatever makes an access. The first stand for the copies that mbarriers complete; threads follow.
inline constexpr U32 kCopyActors = 32;
constexpr U32 actor_of(U32 thread) { return kCopyActors + thread; }

// Something that some lanes of a warp did at one time.
struct Step {
  U32 warp = 0;
  Lanes lanes = 0;
  U32 time = 0;
};

class Order {
 public:
  void begin(U32 warps);
  bool is_near_overflow() const { return now_ >= U32{1} << 31; }

  U32 now() const { return now_; }
  U32 tick() { return ++now_; }
  U32 start() const { return start_; }  // Earlier times belong to other blocks.
  U32 floor() const { return floor_; }  // Earlier times come before all that happens now.

  bool comes_before(U32 actor, U32 time, U32 thread) const {
    if (time < floor_ || actor == actor_of(thread)) return true;
    const U32 leader = groups_[thread / kLanes].leader_of[thread % kLanes];
    return time < clocks_[thread / kLanes * kLanes + leader][actor];
  }

  // Whether one of its lanes comes before the thread, or before the warp's active lanes.
  bool comes_before(const Step& step, U32 thread) const;
  bool comes_before(const Step& step, const Warp& warp) const;
  Step step_of(const Warp& warp, Lanes lanes) const { return {warp.index, lanes, now_}; }
  // All that comes before the warp's active lanes.
  Clock all_before(const Warp& warp);
  void join(Clock& into, const Clock& from) const;

  // A shuffle orders no memory. But it passes on what a lane has waited for, as cooperative groups assume.
  void note_exchange(const Warp& warp, Lanes lanes);
  // And a load that it needs has ended by then, so any lane of the warp can vouch for that.
  bool exchanged_load_comes_before(U32 reader, U32 time, U32 thread) const {
    return time < exchanges_[reader / kLanes] && comes_before({reader / kLanes, kAllLanes, time}, thread);
  }

  void order_all();
  void synchronise_lanes(const Warp& warp, Lanes lanes);
  void release(const Warp& warp, Lanes lanes, Clock& into);
  void acquire(const Warp& warp, Lanes lanes, const Clock& from);
  void release_actor(U32 actor, Clock& into);

 private:
  // Lanes with equal clocks form a group and share one clock: that of the first of them, their leader.
  struct ClockGroups {
    Lanes leaders = 1;
    std::array<U8, kLanes> leader_of{};
  };

  // Splits groups so that each lies inside or outside the lanes. Returns the leaders inside.
  Lanes isolate(const Warp& warp, Lanes lanes);
  // Makes one group of the lanes, and returns its clock.
  Clock& unite(const Warp& warp, Lanes lanes);
  void advance(const Warp& warp, Lanes lanes, Clock& clock);

  U32 now_ = 1, start_ = 1, floor_ = 1, actors_ = 0;
  std::array<U32, 32> exchanges_{};  // The time of each warp's latest.
  std::vector<ClockGroups> groups_;
  std::vector<Clock> clocks_;  // For each thread; only leaders' are used.
};

}  // namespace fp4check::ptx::emulator
