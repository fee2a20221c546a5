// Runs one launch of a kernel.
#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include <functional>
#include "ptx/emulator/machine/chip.hpp"
#include "ptx/emulator/machine/global_memory.hpp"
#include "ptx/emulator/machine/sample.hpp"
#include "ptx/emulator/races/timeline.hpp"

namespace fp4check::ptx::emulator {

struct Launch {
  const Kernel* kernel = nullptr;
  Extent grid{1, 1, 1}, block{1, 1, 1};
  U32 dynamic_shared_bytes = 0;
  std::vector<U8> parameters;
  U64 grid_barrier = 0;  // For a cooperative launch, the address of eight zeroed bytes.
  Chip chip = chip_of(90);
  Moment moment;
  Extent cluster{1, 1, 1};  // It divides the grid.

  Extent clusters() const { return {grid[0] / cluster[0], grid[1] / cluster[1], grid[2] / cluster[2]}; }
};

struct Conditions {
  U64 seed = 0;             // Of the order of blocks and warps.
  U32 poison = 0x7FFF7FFF;  // What unwritten shared memory holds, and what a shuffle gets from an absent lane.
  unsigned cores = 1;
  bool clears_allocations = false;
  bool is_in_lockstep = false;  // Shared memory then needs no __syncwarp and no proxy fence.
  Sample* sample = nullptr;     // If not null, it takes the place of the limits on work.
  // A kernel may rely on all its blocks being resident. One that has not asked how many SMs there are gets as many as
  // any card has.
  bool has_told_multiprocessors = false;
  U32 reported_multiprocessors = kMultiprocessors;
  // If set, a launch whose blocks signal each other calls this once one has ended, to let other streams in between.
  std::function<void()> meanwhile;
  // A block that does more work counts as hung. A launch that does more is given up.
  U64 most_work_of_a_block = ~U64{0}, most_work = ~U64{0};

  U32 multiprocessors(const Chip& chip) const {
    return has_told_multiprocessors ? reported_multiprocessors : chip.most_multiprocessors;
  }
};

// Something that is no fault unless a result depends on it. The first kinds hand out poison.
struct Doubt {
  enum Kind : U8 { kUnwrittenShared, kUnwrittenTensorMemory, kUnwrittenGlobal, kAbsentLane, kOtherSwizzle };

  Kind kind = kUnwrittenShared;
  Place place = 0;
  U32 copied_width = 0, described_width = 0;  // Of the swizzles, in bytes; 16 for none.

  friend auto operator<=>(const Doubt&, const Doubt&) = default;
};

// What a launch did besides computing. It is filled in even if the launch ends in a fault.
struct Footprint {
  std::vector<U8> reached;  // A flag for each basic block.
  std::set<Doubt> doubts;
  // Operations of a warp, weighted by what they cost the emulator: a measure of time that is the same everywhere.
  U64 work = 0;
};

[[nodiscard]] U32 resident_blocks_per_sm(const Chip& chip, const Kernel& kernel, U64 threads, U64 dynamic_shared_bytes);
[[nodiscard]] U64 most_resident_blocks(const Launch& launch, U32 multiprocessors);

// The launch must be within the chip's limits. Throws GivenUp, or Fault: for one launch and seed always the same.
void run_grid(const Launch& launch, const GlobalMemory& memory, const Conditions& conditions, Footprint& footprint);

}  // namespace fp4check::ptx::emulator
