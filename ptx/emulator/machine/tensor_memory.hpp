// A block's tensor memory, and the tensor-core operations that are under way (PTX ISA 9.7.16).
//
// An operation does its work at once, and stays in flight for the race checks until a thread has seen the end of a
// phase that it was committed to. Operations come in order among themselves, on which CUTLASS relies for its scales.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ptx/emulator/races/shadow.hpp"
#include "ptx/emulator/races/tensor_reads.hpp"

namespace fp4check::ptx::emulator {

class TensorMemory {
 public:
  static constexpr U32 kRows = 128, kColumns = 512;  // The manual calls a row a lane.

  struct Area {
    U32 row = 0, rows = 0, column = 0, columns = 0;

    friend bool operator==(const Area&, const Area&) = default;
    static Area at(U32 address, U32 rows, U32 columns) { return {address >> 16, rows, address & 0xFFFF, columns}; }
  };

  explicit TensorMemory(Block& block) : block_(block) {}

  void begin();
  U32* row(U32 index) { return &words_[std::size_t{index} * kColumns]; }

  // These throw Fault.
  U32 allocate(const Issuer& issuer, U32 columns);
  void free(const Issuer& issuer, U32 address, U32 columns);
  void relinquish() { may_allocate_ = false; }
  void require_all_freed(const Warp& warp) const;

  // By tcgen05.ld and tcgen05.st. A store is in flight until its warp has awaited it. So is a load whose registers
  // are not used before the warp hands the memory over.
  void access_by_warp(const Issuer& issuer, const Area& area, Use use);
  void await(const Warp& warp, Use use);

  // By tcgen05.mma and tcgen05.cp. Each such operation begins with the first of these.
  void begin_operation();
  void access_by_operation(const Issuer& issuer, const Area& area, Use use);
  // In place of that for the sums of an mma. True if they are those of the run, which ends once anything else touches
  // them.
  bool continues_sums(const Issuer& issuer, const Area& area);
  // After an mma has written all lanes of those columns.
  void begin_run(const Issuer& issuer, const Area& area);
  U32 operations() const { return operations_; }
  // The first `count` have ended, which is known to whoever knows of that actor, or else to all.
  void end_operations(U32 count, std::optional<U32> actor);

 private:
  static constexpr U32 kRowsOfARecord = 16;

  struct Mark {
    enum Kind : U8 { kNone, kOperation, kWarp, kStoreInFlight, kLoadInFlight } kind = kNone;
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
  void for_each_record(const Issuer& issuer, const Area& area, const Visit& visit);
  void end_run();
  void note_if_unwritten(const Record& record, const Issuer& issuer);
  bool comes_before(const Mark& mark, const Issuer& issuer) const;
  void require_order(const Mark& mark, Use earlier_use, const Issuer& issuer, std::string_view doing) const;

  Block& block_;
  std::vector<U32> words_;
  std::vector<Record> records_;
  std::vector<Allocation> allocations_;
  bool may_allocate_ = true;
  U32 last_columns_ = kColumns;
  U32 operations_ = 0;
  std::vector<Ending> endings_;
  // The records of a run of mmas get the latest one's mark only when it ends.
  Area run_;
  Mark latest_of_run_;
};

}  // namespace fp4check::ptx::emulator
