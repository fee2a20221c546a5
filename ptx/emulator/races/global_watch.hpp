// Finds races on global memory by what orders the accesses, and reads of allocations that nothing wrote.
#pragma once

#include <mutex>
#include <unordered_map>

#include "ptx/emulator/machine/access.hpp"
#include "ptx/emulator/races/signals.hpp"
#include "ptx/emulator/races/timeline.hpp"

namespace fp4check::ptx::emulator {

// What the blocks of a launch share.
struct LaunchWatch {
  std::mutex mutex;  // Also for the histories of regions, and for the bytes that they watch.
  Flags flags;
  std::unordered_map<U32, U32> latest_signals;  // For each block, the time of its latest strong write.
};

// Watches one instruction's access, in the lanes whose targets are watched. Members throw Fault.
class GlobalWatch {
 public:
  GlobalWatch(const Op& op, const Warp& warp, const Targets& targets, U32 size);

  void read();
  // Call it before the lane's bytes change, and write them while this lives.
  void write(int lane, const void* bytes);
  // The same for an atomic.
  void update(int lane);
  // The lane's bulk write has arrived.
  void end_bulk_write(int lane);

 private:
  template <typename Visit>
  void for_each_record(int lane, const Visit& visit);
  Touch touch_of(int lane) const;
  bool may_find_stale_line() const;
  bool may_have_been_told_of(const Touch& read) const;
  bool comes_before(const Touch& earlier, Use earlier_use, U32 thread, Use use) const;
  bool races(const Touch& earlier, Use earlier_use, const Touch& now, Use use) const;
  void require_order(const Touch& earlier, Use earlier_use, const Touch& now, Use use) const;
  void require_visible(Record& record, const Touch& now) const;
  void overwrite(Record& record, Touch now, bool changes);
  void send_signal(int lane);

  const Op& op_;
  const Warp& warp_;
  Block& block_;
  const Targets& targets_;
  const U32 size_;
  const std::scoped_lock<std::mutex> lock_;
  std::optional<Signals::Message> message_;
  const Region* region_ = nullptr;  // With the offset, the place that is being checked.
  U64 offset_ = 0;
};

// The same for a copy, a memset or a free. `doing` begins the report, such as "a memset writes".
void watch_transfer(const Moment& moment, const Region& region, U64 offset, U64 size, Use use, std::string_view doing);

}  // namespace fp4check::ptx::emulator
