// The interpreter and divergence.
#include "ptx/emulator/machine/warp.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr int kLoopRoundsOfATurn = 64;
constexpr U8 kUnwrittenByte = 0xFF;  // NaN in every format that has one.

}  // namespace

Fault Warp::fault(const Op& op, int lane, FaultKind kind, std::string_view what, std::string_view details) const {
  const Extent ids{thread_ids[0].words[lane], thread_ids[1].words[lane], thread_ids[2].words[lane]};
  return {kind, cause_of(kind, what),
          fmt::format("{} at {} ({}{}thread ({}) of block ({}))", what, block->line_of(op.place), details,
                      details.empty() ? "" : "; ", fmt::join(ids, ", "), fmt::join(block->id, ", "))};
}

void Warp::fail(const Op& op, int lane, FaultKind kind, std::string_view what, std::string_view details) const {
  throw fault(op, lane, kind, what, details);
}

void Warp::prepare(Block& owner, U32 position) {
  const Kernel& kernel = *owner.kernel;
  block = &owner;
  index = position;
  ops_ = kernel.ops.data();
  block_starts_ = kernel.block_starts.data();
  reached_ = owner.footprint.reached.data();
  registers_.resize(kernel.rows + 1);
  banks = {reinterpret_cast<U8*>(registers_.data()),
           reinterpret_cast<U8*>(reinterpret_cast<std::uintptr_t>(kernel.constants.data()) - 1)};
  const Extent& size = owner.launch->block;
  for (int lane = 0; lane < kLanes; ++lane) {
    thread_ids[0].words[lane] = thread(lane) % size[0];
    thread_ids[1].words[lane] = thread(lane) / size[0] % size[1];
    thread_ids[2].words[lane] = thread(lane) / size[0] / size[1];
  }
}

void Warp::start() {
  const Kernel& kernel = *block->kernel;
  const U64 threads = volume(block->launch->block) - thread(0);
  live = threads >= kLanes ? kAllLanes : (Lanes{1} << threads) - 1;
  meeting_ = at_barrier_ = 0;
  loads.begin(kernel.rows);
  has_polled = false;
  paths_.assign(1, {enter(0), live});
  frames.assign(std::size_t{kernel.frame_bytes} * kLanes, kUnwrittenByte);
  const U32 nan = 0x7FFF7FFF;
  for (const U32 row : kernel.undefined_rows) {
    U32* words = registers_[row].words.data();
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) words[lane] = nan;
  }
  block->work += kernel.undefined_rows.size() / 4 + kernel.frame_bytes / 8 + 10;
}

U32 Warp::enter(U32 basic_block) {
  reached_[basic_block] = 1;
  return block_starts_[basic_block];
}

void Warp::add_path(U32 position, Lanes lanes) {
  auto after = paths_.end();
  while (after != paths_.begin() && after[-1].position < position) --after;
  if (after != paths_.begin() && after[-1].position == position) {
    after[-1].lanes |= lanes;
  } else {
    paths_.insert(after, {position, lanes});
  }
}

const Op* Warp::continue_at(U32 position) {
  if (paths_.empty() || position < paths_.back().position) return ops_ + position;
  add_path(position, active);
  return nullptr;
}

const Op* Warp::branch(const Op& op) {
  const Lanes taken = lanes_that_hold(op.slots[0]);
  if (taken == active) return continue_at(enter(static_cast<U32>(op.value)));
  if (taken != 0) add_path(enter(static_cast<U32>(op.value)), taken);
  active &= ~taken;
  return continue_at(enter(static_cast<U32>(op.value >> 32)));
}

inline const Op* Warp::run_straight(const Op* op) {
  if (active == live) {
    for (; op->flow <= Flow::kMergeWide; ++op) op->run(*op, *this, row<U8>(op->slots[0]));
    return op;
  }
  std::array<Row, 2> scratch;
  for (; op->flow <= Flow::kMergeWide; ++op) {
    op->run(*op, *this, op->flow == Flow::kPlain ? row<Row>(op->slots[0]) : scratch.data());
    if (op->flow == Flow::kMerge) blend(row<U32>(op->slots[0]), reinterpret_cast<const U32*>(&scratch), active);
    if (op->flow == Flow::kMergeWide) blend(row<U64>(op->slots[0]), reinterpret_cast<const U64*>(&scratch), active);
  }
  return op;
}

void Warp::run_paths() {
  for (int rounds = kLoopRoundsOfATurn; !paths_.empty();) {
    const Op* op = ops_ + paths_.back().position;
    active = paths_.back().lanes;
    paths_.pop_back();
    while (op != nullptr) {
      loads.add(op, active);
      const Op* first = std::exchange(op, run_straight(op));
      block->work += op - first + 2;
      switch (op->flow) {
        case Flow::kBranch: op = branch(*op); break;
        case Flow::kCollective: op = meet(*op); break;
        case Flow::kLoop:
          if (--rounds == 0 || has_polled) return add_path(enter(static_cast<U32>(op->value)), active);
          [[fallthrough]];
        case Flow::kJump: op = continue_at(enter(static_cast<U32>(op->value))); break;
        case Flow::kBarrier:
          wait_at(*op, active);
          at_barrier_ |= active;
          op = nullptr;
          settle_barrier();
          if (at_barrier_ == 0) return;  // It arrived last; ending its turn lets another warp leave the barrier first.
          break;
        default:
          live &= ~active;
          settle_meetings();
          settle_barrier();
          op = nullptr;
      }
    }
  }
}

void Warp::run(U32 idle_rounds) {
  has_polled = false;
  if (idle_rounds < 4 || paths_.size() == 1) {
    run_paths();
  } else {
    // The lowest paths may be spinning until a later one has run.
    const std::vector<Path> resting(paths_.end() - static_cast<std::ptrdiff_t>(idle_rounds % paths_.size()),
                                    paths_.end());
    paths_.resize(paths_.size() - resting.size());
    run_paths();
    for (const Path& path : resting) add_path(path.position, path.lanes);
  }
  if (!paths_.empty() || meeting_ == 0) return;
  const int lane = first_of(meeting_);
  const Lanes mask = row<U32>(waits_at_[lane]->slots[2])[lane];
  const int absent = first_of(mask & live & ~lanes_waiting_with(lane, meeting_));
  fail(*waits_at_[lane], lane, FaultKind::kWrongMask, "a warp-wide instruction's mask names lanes that never join it",
       fmt::format("the mask is {:#010x}, but lane {} waits at {}{}", mask, absent,
                   block->line_of(waits_at_[absent]->place),
                   has_lane(meeting_, absent) ? " with another mask or instruction" : ""));
}

}  // namespace fp4check::ptx::emulator
