#include "ptx/emulator/races/shadow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include <cstring>
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

void Shadow::prepare(std::size_t bytes, U32 cell_bytes) {
  shift_ = std::countr_zero(cell_bytes);
  cells_.resize(std::max(cells_.size(), (bytes >> shift_) + 1));
}

// Strong accesses do not race with each other. A volatile one is strong only in a kernel that has a fence; without
// one, it orders nothing.
bool Shadow::is_strong(const Op& op) const {
  return op.strength == Strength::kAtomic || (op.strength == Strength::kVolatile && block_.kernel->has_fence);
}

Shadow::Stamp Shadow::stamp_of(const Op& op, U32 thread) const {
  const Place place = op.place < 1 << (32 - Stamp::kPlaceShift) ? op.place : 0;
  return {block_.order.now(), actor_of(thread) | (is_strong(op) ? Stamp::kStrong : 0) | place << Stamp::kPlaceShift};
}

// The usual loop around a compare-and-swap takes its first guess with a plain load.
Shadow::Stamp Shadow::read_stamp_of(const Op& op, U32 thread) const {
  Stamp stamp = stamp_of(op, thread);
  if (block_.kernel->has_shared_compare_and_swap) stamp.bits |= Stamp::kStrong;
  if (op.has(kLingers)) stamp.bits |= Stamp::kLingering;
  if (op.has(kExchanged)) stamp.bits |= Stamp::kExchanged;
  return stamp;
}

inline bool Shadow::conflicts(const Stamp& earlier, const Stamp& access) const {
  if (earlier.has(Stamp::kInFlight)) return earlier.time >= block_.order.start();
  if (earlier.has(Stamp::kStrong) && access.has(Stamp::kStrong)) return false;
  if (earlier.actor() / kLanes == access.actor() / kLanes && block_.conditions->is_in_lockstep) return false;
  const auto comes_before = [&](U32 actor) {
    return block_.order.comes_before(actor, earlier.time, access.actor() - kCopyActors);
  };
  if (!earlier.has(Stamp::kAgreed)) return !comes_before(earlier.actor());
  return std::ranges::none_of(std::views::iota(0, kLanes),
                              [&](int lane) { return comes_before(earlier.actor() / kLanes * kLanes + lane); });
}

bool Shadow::conflicts_with_reader(Stamp reader, const Stamp& access) const {
  const bool is_exchanged = reader.has(Stamp::kExchanged);
  reader.bits &= ~Stamp::kExchanged;
  return conflicts(reader, access) &&
         !(is_exchanged && block_.order.exchanged_load_comes_before(reader.actor() - kCopyActors, reader.time,
                                                                    access.actor() - kCopyActors));
}

Fault Shadow::race_of(const Op& op, const Warp& warp, int lane, U32 cell, Use use, const Stamp& earlier,
                      Use earlier_use) const {
  const std::string line = block_.line_of(earlier.bits >> Stamp::kPlaceShift);
  const std::string where = describe_shared(*block_.kernel, cell << shift_);
  if (earlier.has(Stamp::kCopy) && earlier_use == Use::kRead && block_.tensor_reads.has_read_at(earlier.time)) {
    return warp.fault(
        op, lane, FaultKind::kRace,
        fmt::format("a race: a tensor core reads shared memory at {}, and before the commit of that has been "
                    "awaited, a thread writes it",
                    line),
        where);
  }
  if (earlier.has(Stamp::kCopy)) {
    return warp.fault(
        op, lane, FaultKind::kRace,
        fmt::format(
            "a race: before it knows that the asynchronous copy of {} has ended, a thread {} the same shared memory",
            line, verb_of(use)),
        where);
  }
  return warp.fault(op, lane, FaultKind::kRace,
                    fmt::format("a race: one thread {} shared memory at {}, and with no barrier between, another {} it",
                                verb_of(earlier_use), line, verb_of(use)),
                    fmt::format("{}, first used by thread {}", where, earlier.actor() - kCopyActors));
}

void Shadow::report(const Op& op, const Warp& warp, int lane, U32 cell, Use use, const Stamp& earlier,
                    Use earlier_use) {
  LoadTrail* loads = nullptr;
  if (warp.block == &block_ && use == Use::kRead && op.has(kLoads) && op.strength != Strength::kAtomic)
    loads = &block_.loads_of(warp.thread(lane));
  if (earlier_use == Use::kRead && !earlier.has(Stamp::kCopy)) loads = &block_.loads_of(earlier.actor() - kCopyActors);
  if (loads == nullptr) throw race_of(op, warp, lane, cell, use, earlier, earlier_use);
  if (!loads->is_suspect()) loads->suspect(race_of(op, warp, lane, cell, use, earlier, earlier_use));
}

void Shadow::check_writer(const Op& op, const Warp& warp, int lane, U32 cell, const Stamp& access) {
  const Stamp& writer = cells_[cell].writer;
  if (writer.time < block_.order.start()) return poison(op, cell);
  if (conflicts(writer, access)) report(op, warp, lane, cell, Use::kRead, writer, Use::kWrite);
}

void Shadow::poison(const Op& op, U32 cell) {
  for (U32 at = cell << shift_; at < (cell + 1) << shift_; ++at) {
    block_.shared[at] = static_cast<U8>(block_.conditions->poison >> at % 4 * 8);
  }
  block_.footprint.doubts.insert({Doubt::kUnwrittenShared, op.place});
}

void Shadow::poison_unwritten(const Op& op, U32 offset, U32 size) {
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    if (cells_[index].writer.time < block_.order.start()) poison(op, index);
  }
}

// Without a fence, atomics order nothing but themselves.
void Shadow::synchronise(const Op& op, const Warp& warp, Lanes lanes) {
  if (!is_strong(op) || !block_.kernel->has_fence) return;
  block_.order.release(warp, lanes, flags_);
  block_.order.acquire(warp, lanes, flags_);
}

void Shadow::read(const Op& op, const Warp& warp, const Targets& targets, U32 size) {
  if (block_.cluster->is_watched()) block_.remote_watch.check_own(op, warp, targets, size, Use::kRead);
  const U32 start = block_.order.start();
  const U32 floor = block_.order.floor();
  const int shift = shift_;
  const U32 count = std::max(1U, size >> shift);
  const Stamp first = read_stamp_of(op, warp.thread(0));
  Cell* const cells = cells_.data();
  const U8* const base = block_.shared.data();
  const U8* settled = nullptr;  // Two lanes have read this address without a fault, so further lanes can skip it.
  const U8* previous = nullptr;
  for (Lanes rest = targets.shared; rest != 0; rest &= rest - 1) {
    const int lane = first_of(rest);
    const U8* at = targets.at[lane];
    if (at == settled) continue;
    settled = at == std::exchange(previous, at) ? at : nullptr;
    const Stamp access{first.time, first.bits + lane};
    Cell* cell = cells + ((at - base) >> shift);
    Stamp checked;
    for (const Cell* end = cell + count; cell != end; ++cell) {
      if (cell->writer.time - start >= floor - start || cell->writer.has(Stamp::kInFlight)) [[unlikely]] {
        const Stamp writer = cell->writer;
        if (writer.time < start || writer.time != checked.time || writer.bits != checked.bits)
          check_writer(op, warp, lane, static_cast<U32>(cell - cells), access);
        checked = writer;
        settled = nullptr;
      }
      const Stamp latest = cell->readers[0];
      const U32 others = (latest.bits ^ access.bits) & Stamp::kActor;
      if (others >= kLanes || (others != 0 && cell->readers[1].time < floor)) cell->readers[1] = latest;
      cell->readers[0] = access;
    }
  }
  block_.work += std::popcount(targets.shared) * count / 3;
  synchronise(op, warp, targets.shared);
}

void Shadow::overwrite(const Op& op, const Warp& warp, int lane, U32 cell, const Stamp& access, bool changes) {
  auto& [writer, readers] = cells_[cell];
  if (!changes && writer.time >= block_.order.start() && !writer.has(Stamp::kInFlight)) {
    // Threads that agree on a value may each read it after their own write.
    if (!conflicts(writer, access)) return;
    if (writer.actor() / kLanes == access.actor() / kLanes) {
      writer.bits |= Stamp::kAgreed;
    } else {
      writer.time = block_.order.start();
    }
    return;
  }
  if (changes && conflicts(writer, access)) report(op, warp, lane, cell, Use::kWrite, writer, Use::kWrite);
  for (const Stamp& reader : readers) {
    if (conflicts_with_reader(reader, access)) report(op, warp, lane, cell, Use::kWrite, reader, Use::kRead);
  }
  writer = access;
}

void Shadow::write(const Op& op, const Warp& warp, const Targets& targets, U32 size, Lanes changed) {
  if (block_.cluster->is_watched()) block_.remote_watch.check_own(op, warp, targets, size, Use::kWrite, changed);
  const U32 start = block_.order.start();
  const U32 floor = block_.order.floor();
  const int shift = shift_;
  const U32 count = size >> shift;
  const Stamp first = stamp_of(op, warp.thread(0));
  Cell* const cells = cells_.data();
  const U8* const base = block_.shared.data();
  for (Lanes rest = targets.shared; rest != 0; rest &= rest - 1) {
    const int lane = first_of(rest);
    const bool changes = has_lane(changed, lane);
    const Stamp access{first.time, first.bits + lane};
    Cell* cell = cells + ((targets.at[lane] - base) >> shift);
    for (const Cell* end = cell + count; cell != end; ++cell) {
      auto& [writer, readers] = *cell;
      const bool is_quiet = std::max({writer.time, readers[0].time, readers[1].time}) < floor &&
                            ((writer.bits | readers[0].bits | readers[1].bits) & Stamp::kInFlight) == 0;
      if (!is_quiet) {
        overwrite(op, warp, lane, static_cast<U32>(cell - cells), access, changes);
      } else if (changes || writer.time < start) {
        writer = access;
      }
    }
  }
  block_.work += std::popcount(targets.shared) * count / 3;
  synchronise(op, warp, targets.shared);
}

void Shadow::observe(const Op& op, const Warp& warp, int lane, U32 offset) {
  check_writer(op, warp, lane, offset >> shift_, stamp_of(op, warp.thread(lane)));
}

void Shadow::require_proxy_fence(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, Use use) const {
  if (block_.conditions->is_in_lockstep) return;
  const U32 thread = warp.thread(lane);
  // A fence after one access of an actor is after its earlier ones too, which saves most of the work on a large tile.
  constexpr U32 kLargeBytes = 1024;
  std::vector<U32> fenced(size >= kLargeBytes ? Stamp::kActor + 1 : 0);
  const auto require_fence_after = [&](const Stamp& earlier, Use earlier_use, U32 cell) {
    if (!fenced.empty() && earlier.time <= fenced[earlier.actor()]) return;
    if (earlier.time < block_.order.start() || earlier.has(Stamp::kCopy)) return;
    // If nothing orders the two at all, that is reported next.
    if (!block_.order.comes_before(earlier.actor(), earlier.time, thread)) return;
    if (block_.proxy_fences.stand_between(earlier.actor(), earlier.time, thread)) {
      if (!fenced.empty()) fenced[earlier.actor()] = earlier.time;
      return;
    }
    warp.fail(op, lane, FaultKind::kRace,
              fmt::format("a race: a thread {} shared memory at {}, and with no fence.proxy.async between, {} {} it",
                          verb_of(earlier_use), block_.line_of(earlier.bits >> Stamp::kPlaceShift),
                          op.has(kAsyncProxy) ? "a bulk copy" : "a tensor core", verb_of(use)),
              describe_shared(*block_.kernel, cell << shift_));
  };
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    const auto& [writer, readers] = cells_[index];
    // NVIDIA's own libraries refill a stage with no fence once its readers have their values, so that passes.
    const bool was_read = readers[0].time >= writer.time;
    if (use == Use::kRead || !was_read) require_fence_after(writer, Use::kWrite, index);
    for (const Stamp& reader : readers) {
      if (use == Use::kWrite && reader.has(Stamp::kLingering) &&
          reader.time >= std::max(block_.order.floor(), writer.time))
        require_fence_after(reader, Use::kRead, index);
    }
  }
}

Copy Shadow::begin_copy(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, Use use) {
  Stamp stamp = stamp_of(op, warp.thread(lane));
  stamp.bits |= Stamp::kCopy | Stamp::kInFlight;
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    (use == Use::kWrite ? cells_[index].writer : cells_[index].readers[0]) = stamp;
  }
  return {offset, size, stamp.time, op.place, 0, &block_};
}

// A stage has long runs of equal cells, and the first of each stands for the rest.
Copy Shadow::begin_bulk_write(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, bool changes) {
  const Stamp access = stamp_of(op, warp.thread(lane));
  const Stamp in_flight{access.time, access.bits | Stamp::kCopy | Stamp::kInFlight};
  std::optional<Cell> checked;
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    Cell& cell = cells_[index];
    if (warp.block == &block_ && (!checked || std::memcmp(&cell, &*checked, sizeof cell) != 0)) {
      checked = cell;
      if (changes && op.has(kAsyncProxy)) require_proxy_fence(op, warp, lane, index << shift_, 1, Use::kWrite);
      overwrite(op, warp, lane, index, access, changes);
    }
    cell.writer = in_flight;
  }
  block_.work += (size >> shift_) / 16;
  return {offset, size, access.time, op.place, 0, &block_};
}

bool Shadow::is_in_flight(const Copy& copy) const {
  const Stamp& writer = cells_[copy.offset >> shift_].writer;
  return writer.has(Stamp::kInFlight) && writer.time == copy.time;
}

void Shadow::begin_tensor_read(const Op& op, const Warp& warp, int lane, U32 offset, U32 size, U32 time) {
  const bool is_own = warp.block == &block_;
  Stamp stamp = stamp_of(op, warp.thread(lane));
  const Stamp access = stamp;
  stamp = {time, stamp.bits | Stamp::kCopy | Stamp::kInFlight};
  Stamp checked;
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    auto& [writer, readers] = cells_[index];
    const bool is_unwritten = writer.time < block_.order.start();
    if (is_unwritten || writer.time != checked.time || writer.bits != checked.bits) {
      if (is_own || is_unwritten || writer.has(Stamp::kInFlight)) check_writer(op, warp, lane, index, access);
      if (is_own && !writer.has(Stamp::kCopy)) require_proxy_fence(op, warp, lane, index << shift_, 1, Use::kRead);
      checked = writer;
    }
    if (!readers[0].has(Stamp::kCopy)) readers[1] = readers[0];
    readers[0] = stamp;
  }
}

// Several mbarriers may tell of one read, and its stamp can name one actor only. So it counts as seen by all.
void Shadow::end_tensor_reads(std::span<const U32> offsets, U32 size, U32 time) {
  const Stamp ended{block_.order.start(), Stamp::kCopy};
  for (const U32 offset : offsets) {
    for (Cell& cell : std::span(cells_).subspan(offset >> shift_, size >> shift_)) {
      for (Stamp& reader : cell.readers) {
        if (reader.time == time && reader.has(Stamp::kInFlight)) reader = ended;
      }
    }
  }
}

CellTouches Shadow::touches_at(U32 offset) const {
  const auto touch_of = [this](const Stamp& stamp) {
    if (stamp.time <= block_.order.start() || stamp.has(Stamp::kCopy)) return SharedTouch();
    return SharedTouch{&block_, stamp.actor() - kCopyActors, stamp.time, stamp.bits >> Stamp::kPlaceShift,
                       stamp.has(Stamp::kStrong)};
  };
  const auto& [writer, readers] = cells_[offset >> shift_];
  return {touch_of(writer), {touch_of(readers[0]), touch_of(readers[1])}};
}

void Shadow::read_from_afar(const Op& op, const Warp& warp, int lane, U32 offset, U32 size) {
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    const Stamp& writer = cells_[index].writer;
    if (writer.time < block_.order.start() || writer.has(Stamp::kInFlight)) check_writer(op, warp, lane, index, {});
  }
}

void Shadow::write_from_afar(const Op& op, const Warp& warp, int lane, U32 offset, U32 size) {
  for (U32 index = offset >> shift_; index << shift_ < offset + size; ++index) {
    auto& [writer, readers] = cells_[index];
    for (const Stamp& earlier : {writer, readers[0], readers[1]}) {
      if (earlier.has(Stamp::kInFlight) && earlier.time >= block_.order.start())
        report(op, warp, lane, index, Use::kWrite, earlier, Use::kRead);
    }
    cells_[index] = {{block_.order.start(), Stamp::kCopy}};
  }
}

void Shadow::end_copy(const Copy& copy) { end_copy(copy, 0, block_.order.start()); }
void Shadow::end_copy(const Copy& copy, U32 actor) { end_copy(copy, actor, block_.order.now()); }

void Shadow::end_copy(const Copy& copy, U32 actor, U32 time) {
  const auto settle = [&](Stamp& stamp) {
    if (!stamp.has(Stamp::kInFlight) || stamp.time != copy.time) return false;
    stamp.time = time;
    stamp.bits = (stamp.bits & ~(Stamp::kActor | Stamp::kInFlight)) | actor;
    return true;
  };
  for (U32 index = copy.offset >> shift_; index << shift_ < copy.offset + copy.size; ++index) {
    auto& [writer, readers] = cells_[index];
    if (settle(writer) || settle(readers[0]) || settle(readers[1])) continue;
    // The copy was already awaited in another way. One stamp cannot hold both, so it counts as seen by all threads.
    if (writer.has(Stamp::kCopy) && !writer.has(Stamp::kInFlight)) writer.time = block_.order.start();
  }
}

}  // namespace fp4check::ptx::emulator
