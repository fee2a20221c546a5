// A block's tensor memory, and the tensor-core operations that are under way (PTX ISA 9.7.16).
//
// An operation does its work at once, and stays in flight for the race checks until a thread has seen the end of a
// phase that it was committed to. Operations come in order among themselves, on which CUTLASS relies for its scales.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "ptx/emulator/machine/shadow.hpp"

namespace fp4check::ptx::emulator {

class TensorMemory {
 public:
  static constexpr U32 kRows = 128, kColumns = 512;  // The manual calls a row a lane.

  struct Area {
    U32 row = 0, rows = 0, column = 0, columns = 0;

    static Area at(U32 address, U32 rows, U32 columns) { return {address >> 16, rows, address & 0xFFFF, columns}; }
  };

  // Who makes an access: a thread of this block, or of its pair.
  struct Doer {
    const Op& op;
    const Warp& warp;
    int lane;
  };

  explicit TensorMemory(Block& block) : block_(block) {}

  void begin();
  U32* row(U32 index) { return &words_[std::size_t{index} * kColumns]; }

  // These throw Fault.
  U32 allocate(const Doer& doer, U32 columns);
  void free(const Doer& doer, U32 address, U32 columns);
  void relinquish() { may_allocate_ = false; }
  void require_all_freed(const Warp& warp) const;

  // By tcgen05.ld and tcgen05.st. A store is in flight until its warp has awaited it.
  void access_by_warp(const Doer& doer, const Area& area, Use use);
  void await_stores(const Warp& warp);

  // By tcgen05.mma and tcgen05.cp. Each such operation begins with the first of these.
  void begin_operation(const Op& op);
  void access_by_operation(const Doer& doer, const Area& area, Use use);
  // The bytes of shared memory at that offset.
  const U8* read_shared(const Doer& doer, U32 offset, U32 size);

  // Whether the read of shared memory that began at that time is an operation's, and in flight.
  bool is_reading(U32 time) const {
    return std::ranges::any_of(shared_reads_, [time](const auto& read) { return read.second.time == time; });
  }

  U32 operations() const { return operations_; }
  // The first `count` have ended, which is known to whoever knows of that actor, or else to all.
  void end_operations(U32 count, std::optional<U32> actor);

 private:
  static constexpr U32 kRowsOfARecord = 16;

  struct Mark {
    enum Kind : U8 { kNone, kOperation, kWarp, kStoreInFlight } kind = kNone;
    U8 warp = 0;
    Place place = 0;
    U32 time = 0;  // For an operation, its number.
  };
  struct Record {
    Mark writer, loader, reading_operation;
  };
  struct Allocation {
    U32 column, columns;
    Place place;
  };
  struct Ending {
    U32 count, actor, time;
  };

  template <typename Visit>
  void for_each_record(const Doer& doer, const Area& area, const Visit& visit);
  bool comes_before(const Mark& mark, const Doer& doer) const;
  void require_order(const Mark& mark, Use earlier_use, const Doer& doer, std::string_view doing) const;

  Block& block_;
  std::vector<U32> words_;
  std::vector<Record> records_;
  std::vector<Allocation> allocations_;
  bool may_allocate_ = true;
  U32 last_columns_ = kColumns;
  U32 operations_ = 0;
  std::deque<std::pair<U32, Copy>> shared_reads_;  // In flight, each with the number of its operation.
  std::vector<Ending> endings_;
};

}  // namespace fp4check::ptx::emulator
