// Who last wrote and read each cell of shared memory. It finds races, and reads of what nothing wrote.
#pragma once

#include <array>
#include <vector>

#include "ptx/emulator/machine/access.hpp"
#include "ptx/emulator/races/order.hpp"

namespace fp4check::ptx::emulator {

// The shared side of an asynchronous copy.
struct Copy {
  U32 offset = 0, size = 0, time = 0;
  Place place = 0;
  U32 group = 0;
  Block* owner = nullptr;
  bool may_outlast_block = false;
};

// A thread's access to the shared memory of its cluster.
struct SharedTouch {
  const Block* block = nullptr;  // Null if there was none.
  U32 thread = 0, time = 0;
  Place place = 0;
  bool is_strong = false;
};

struct CellTouches {
  SharedTouch writer;
  std::array<SharedTouch, 2> readers;
};

class Shadow {
 public:
  explicit Shadow(Block& block) : block_(block) {}

  // No write is smaller than a cell.
  void prepare(std::size_t bytes, U32 cell_bytes);

  // Call it before the bytes are read, since it puts the poison into those that nothing wrote.
  void read(const Op& op, const Warp& warp, const Targets& targets, U32 size);
  // Call it after the bytes are written. A lane that has left them as they were races with nothing.
  void write(const Op& op, const Warp& warp, const Targets& targets, U32 size, Lanes changed);
  // For a read that races with nothing.
  void poison_unwritten(const Op& op, U32 offset, U32 size);
  // Checks like a read, but leaves no mark.
  void observe(const Op& op, const Warp& warp, int lane, U32 offset);

  // Call it before a bulk copy touches those bytes. What threads did to them needs a proxy fence before that.
  void require_proxy_fence(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, Use use) const;

  // These take a warp of any block of the cluster.
  // Call it before a tensor core reads those bytes. The read is in flight until it is ended with this time.
  void begin_tensor_read(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, U32 time);
  void end_tensor_reads(std::span<const U32> offsets, U32 size, U32 time);
  // Checks a bulk copy into those bytes, and marks it as in flight.
  Copy begin_bulk_write(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, bool changes);
  // For a warp of another block. They check only for copies that are in flight.
  void read_from_afar(const Op& op, const Warp& warp, int lane, U32 offset, U32 size);
  void write_from_afar(const Op& op, const Warp& warp, int lane, U32 offset, U32 size);

  // What this block's threads last did to the cell at that offset.
  CellTouches touches_at(U32 offset) const;
  bool is_strong(const Op& op) const;

  // Marks the latest write or read of those bytes as in flight until `end_copy`.
  Copy begin_copy(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, Use use);
  bool is_in_flight(const Copy& copy) const;
  // From now on the copy counts as that actor's access.
  void end_copy(const Copy& copy, U32 actor);
  // The same where another block has seen it end: it then comes before all that this one does.
  void end_copy(const Copy& copy);

 private:
  // One access: its time, and its actor, flags and place packed by hand, since bit-fields slow the hot loops.
  struct alignas(8) Stamp {
    static constexpr U32 kActor = (1 << 11) - 1, kStrong = 1 << 11, kCopy = 1 << 12, kInFlight = 1 << 13,
                         kLingering = 1 << 15, kPlaceShift = 16;
    static constexpr U32 kAgreed = 1 << 14;     // Other lanes of the actor's warp have written the same value.
    static constexpr U32 kExchanged = kAgreed;  // The same bit of a read, which has that trait.
    U32 time = 0, bits = 0;

    bool has(U32 flag) const { return (bits & flag) != 0; }
    U32 actor() const { return bits & kActor; }
  };

  // Only two readers are kept, of different warps if possible. A race with a third shows when warps run in another
  // order.
  struct Cell {
    Stamp writer;
    std::array<Stamp, 2> readers;
  };

  void end_copy(const Copy& copy, U32 actor, U32 time);
  Stamp stamp_of(const Op& op, U32 thread) const;
  Stamp read_stamp_of(const Op& op, U32 thread) const;
  bool conflicts(const Stamp& earlier, const Stamp& access) const;
  bool conflicts_with_reader(Stamp reader, const Stamp& access) const;
  void check_writer(const Op& op, const Warp& warp, int lane, U32 cell, const Stamp& access);
  void poison(const Op& op, U32 cell);
  void overwrite(const Op& op, const Warp& warp, int lane, U32 cell, const Stamp& access, bool changes);
  void synchronise(const Op& op, const Warp& warp, Lanes lanes);
  Fault race_of(const Op& op, const Warp& warp, int lane, U32 cell, Use use, const Stamp& earlier,
                Use earlier_use) const;
  // It throws, unless one side is a load whose value may yet be dropped.
  void report(const Op& op, const Warp& warp, int lane, U32 cell, Use use, const Stamp& earlier, Use earlier_use);

  Block& block_;
  std::vector<Cell> cells_;
  int shift_ = 0;
  Clock flags_;  // All strong accesses synchronise through this one.
};

}  // namespace fp4check::ptx::emulator
