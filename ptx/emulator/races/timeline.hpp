// Which tasks of the streams come before which. A task is a launch, a copy, a memset or a free.
#pragma once

#include <array>
#include <vector>

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

// Streams past this many share their places in a clock, which can only hide a race.
inline constexpr U32 kStreamPlaces = 16;

// For each stream, the number of the latest task that is known to have ended.
using StreamClock = std::array<U64, kStreamPlaces>;

struct TaskRole {
  enum class Kind : U8 { kTransfer, kLaunch, kCallersLaunch, kOperator };

  Kind kind = Kind::kTransfer;
  const Kernel* kernel = nullptr;
  bool starts_early = false;  // A programmatic dependent launch.
};

// The tasks since the device was last idle. All earlier ones come before whatever happens now.
class Timeline {
 public:
  struct Entry {
    U64 number = 0;
    U32 stream_place = 0;
    TaskRole role;
  };

  U64 add(U32 stream_place, const TaskRole& role) {
    return entries_.emplace_back(Entry{first_ + entries_.size(), stream_place, role}).number;
  }
  void forget_all() {
    first_ += entries_.size();
    entries_.clear();
  }
  // By the low bits of its number. Null if it is forgotten.
  const Entry* find(U32 task) const {
    const U32 index = task - static_cast<U32>(first_);
    return index < entries_.size() ? &entries_[index] : nullptr;
  }

 private:
  U64 first_ = 1;
  std::vector<Entry> entries_;
};

// Where a task stands among the others.
struct Moment {
  const Timeline* timeline = nullptr;  // Null if it is the only one.
  U64 task = 1;
  StreamClock ended{};
  U64 overlapped = 0;  // The launch before it, if that is sure to have ended only after griddepcontrol.wait.

  // Null if that task comes before this one.
  const Timeline::Entry* concurrent(U32 other) const {
    const Timeline::Entry* entry = timeline == nullptr ? nullptr : timeline->find(other);
    const bool has_ended =
        entry == nullptr || (entry->number <= ended[entry->stream_place] && entry->number != overlapped);
    return has_ended ? nullptr : entry;
  }
};

}  // namespace fp4check::ptx::emulator
