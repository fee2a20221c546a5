// A block's asynchronous copies and mbarriers.
//
// A copy moves its bytes at once, and stays in flight for the race check until some thread has awaited it.
#pragma once

#include <array>
#include <vector>

#include "ptx/emulator/races/shadow.hpp"

namespace fp4check::ptx::emulator {

// The global side of a bulk store, which a wait with .read leaves in flight.
struct BulkWrite {
  const Region* region = nullptr;
  U8* at = nullptr;
  U32 size = 0, group = 0;
};

// The copies of one thread that complete in groups.
class CopyGroups {
 public:
  void add(Copy copy) {
    copy.group = committed_;
    copies_.push_back(copy);
  }
  void add(BulkWrite write) {
    write.group = committed_;
    writes_.push_back(write);
  }
  void commit() { ++committed_; }
  // Awaits all committed groups but the latest `pending`.
  void wait(U32 pending, Shadow& shadow, U32 actor);
  void wait_for_writes(U32 pending, const Op& op, const Warp& warp, int lane);
  void clear() {
    copies_.clear();
    writes_.clear();
  }
  std::vector<Copy>& copies() { return copies_; }

 private:
  std::vector<Copy> copies_;
  std::vector<BulkWrite> writes_;
  U32 committed_ = 0;
};

struct Mbarrier {
  U32 offset = 0, actor = 0;
  S64 expected = 0, pending = 0, pending_bytes = 0;
  const Block* owner = nullptr;
  U32 phase = 0;
  Clock arriving, completed;
  std::vector<Copy> tracked, ended;  // The copies of this phase, and of earlier ones that no thread has seen end.
  // The same for tensor-core work: in which block, and how many of its operations.
  std::vector<std::pair<Block*, U32>> commits, ended_commits;
  bool is_awaited = false, has_valid_count = true;

  void arrive(const Op& op, const Warp& warp, int lane, U32 count);
  // Ends the phase if nothing is pending.
  void settle();
};

class AsyncState {
 public:
  enum Queue : U8 { kPlainCopies, kBulkCopies };

  explicit AsyncState(Block& block) : block_(block) {}

  void begin(U32 warps);
  CopyGroups& groups_of(U32 thread, Queue queue) {
    has_copies_ = true;
    return groups_[thread][queue];
  }

  // Is checked when the block ends, since another block may then get its shared memory.
  void require_bulk_stores_awaited(const std::vector<Warp>& warps);

  // What the mbarriers that threads wait at still lack, for the report of a hang.
  std::string describe_waits() const;

  void create_mbarrier(U32 offset, U32 count);
  void destroy_mbarrier(U32 offset);
  // Throws Fault unless its initialisation comes before this use.
  Mbarrier& mbarrier_at(const Op& op, const Warp& warp, int lane, U32 offset);
  // All that came before the end of its last phase now comes before these lanes.
  void see_end_of_phase(Mbarrier& barrier, const Warp& warp, Lanes lanes);

 private:
  Block& block_;
  std::vector<std::array<CopyGroups, 2>> groups_;
  bool has_copies_ = false;
  std::vector<Mbarrier> mbarriers_;
};

}  // namespace fp4check::ptx::emulator
