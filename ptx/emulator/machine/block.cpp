#include "ptx/emulator/machine/block.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace fp4check::ptx::emulator {

void Block::prepare(const Launch& new_launch, const GlobalMemory& global_memory, const Conditions& new_conditions,
                    LaunchWatch& watch) {
  launch_watch = &watch;
  launch = &new_launch;
  kernel = new_launch.kernel;
  memory = &global_memory;
  conditions = &new_conditions;
  footprint = {.reached = std::vector<U8>(kernel->block_starts.size())};
  const std::size_t count = (volume(new_launch.block) + kLanes - 1) / kLanes;
  warps_.resize(std::max(warps_.size(), count));
  turns_.resize(count);
  recent_addresses_.fill(0);
  for (U32 i = 0; i < count; ++i) warps_[i].prepare(*this, i);
  const std::size_t shared_end = kernel->dynamic_shared_at + new_launch.dynamic_shared_bytes;
  shared.resize(std::max(shared.size(), shared_end + 16));  // The last cell of the shadow may pass the end.
  shadow.prepare(shared_end, kernel->shadow_cell_bytes);
}

void Block::start(U64 block_number) {
  const Extent& grid = launch->grid;
  own_cluster_.blocks.assign(1, this);
  own_cluster_.begin(*kernel);
  start(position_in(grid, block_number), own_cluster_, 0);
}

void Block::start(const Extent& block_id, Cluster& shared_cluster, U32 own_rank) {
  const Extent& grid = launch->grid;
  id = block_id;
  number = id[0] + (id[1] + U64{id[2]} * grid[1]) * grid[0];
  cluster = &shared_cluster;
  rank = own_rank;
  random_ = (conditions->seed + number) * 0x9E3779B97F4A7C15;
  std::iota(turns_.begin(), turns_.end(), 0);
  live_ = static_cast<Warps>((U64{1} << turns_.size()) - 1);
  work = clock = idle_rounds_ = 0;
  for (Barrier& barrier : barriers_) barrier = {.clock = std::move(barrier.clock)};
  order.begin(static_cast<U32>(turns_.size()));
  async.begin(static_cast<U32>(turns_.size()));
  signals.begin(launch_watch->flags, static_cast<U32>(number));
  remote_watch.clear();
  proxy_fences.clear();
  tensor_reads.clear();
  tensor_memory.begin();
  warpgroups.begin(static_cast<U32>(turns_.size()));
  for (const U8 turn : turns_) warps_[turn].start();
}

bool Block::run_round() {
  // Not std::shuffle, whose results differ between libraries.
  for (std::size_t i = 1; i < turns_.size(); ++i) {
    random_ = random_ * 6364136223846793005 + 1442695040888963407;
    std::swap(turns_[i], turns_[(random_ >> 32) * (i + 1) >> 32]);
  }
  const U32 idle = idle_rounds_++;
  bool any_ran = false;
  for (const U8 turn : turns_) {
    Warp& warp = warps_[turn];
    if (!warp.is_ready()) continue;
    any_ran = true;
    warp.run(idle);
    if (warp.live != 0) continue;
    live_ &= ~(Warps{1} << turn);
    idle_rounds_ = 0;
    for (Barrier& barrier : barriers_) {
      if (barrier.waiting != 0) open_if_complete(barrier);
    }
  }
  if (!any_ran) report_hang();
  if (live_ == 0) {
    async.require_bulk_stores_awaited(warps_);
    tensor_memory.require_all_freed(warps_.front());
    warpgroups.require_all_awaited(warps_);
  }
  return live_ != 0;
}

void Block::arrive(Warp& warp, const Op& op, U32 barrier_number, U32 threads, U32 true_count) {
  const auto misuse = [&](std::string_view what) {
    warp.fail(op, first_of(warp.live), FaultKind::kMisuse, what,
              fmt::format("barrier {} for {} threads", barrier_number, threads));
  };
  if (barrier_number >= barriers_.size()) misuse("it names a barrier past the sixteenth");
  if (threads % kLanes != 0) misuse("a barrier's thread count is no multiple of 32");
  Barrier& barrier = barriers_[barrier_number];
  if (barrier.arrived_warps++ == 0) barrier.expected_threads = threads;
  const U32 all = static_cast<U32>(turns_.size()) * kLanes;
  if ((threads == 0 ? all : threads) != (barrier.expected_threads == 0 ? all : barrier.expected_threads)) {
    misuse("warps come to one barrier with different thread counts");
  }
  barrier.true_count += true_count;
  barrier.thread_count += std::popcount(warp.live);
  if (barrier.expected_threads != 0) order.release(warp, warp.live, barrier.clock);
  if ((op.value & kWaits) != 0) {
    barrier.waiting |= Warps{1} << warp.index;
  } else {
    warp.leave_barrier(0, 0);
  }
  open_if_complete(barrier);
}

void Block::open_if_complete(Barrier& barrier) {
  const bool is_for_all = barrier.expected_threads == 0;
  if (barrier.arrived_warps < (is_for_all ? std::popcount(live_) : barrier.expected_threads / kLanes)) return;
  if (is_for_all) {
    order.order_all();
    for (const U8 turn : turns_) warps_[turn].loads.pass_barrier();
  }
  for_each_lane(barrier.waiting, [&](int index) {
    Warp& warp = warps_[index];
    if (!is_for_all) order.acquire(warp, warp.live, barrier.clock);
    warp.leave_barrier(barrier.true_count, barrier.thread_count);
  });
  barrier = {.clock = std::move(barrier.clock)};
}

void Block::report_hang() const {
  // A warp that spins says more than those that wait for it at a barrier.
  const Warp* culprit = &warps_[first_of(live_)];
  for_each_lane(live_, [&](int index) {
    if (!culprit->is_ready() && warps_[index].is_ready()) culprit = &warps_[index];
  });
  const Op& op = culprit->next_op();
  std::string others;
  for_each_lane(live_, [&](int index) {
    const std::string line = line_of(warps_[index].next_op().place);
    if (others.empty() && line != line_of(op.place)) others = fmt::format("warp {} is at {}", index, line);
  });
  if (const std::string waits = async.describe_waits(); !waits.empty()) others += (others.empty() ? "" : "; ") + waits;
  culprit->fail(
      op, first_of(culprit->live), FaultKind::kDeadlock,
      culprit->is_ready() ? "it hangs in an endless loop" : "it hangs at a barrier that too few threads reach", others);
}

}  // namespace fp4check::ptx::emulator
