#include "ptx/emulator/races/global_watch.hpp"

#include <cstring>

#include "ptx/emulator/machine/block.hpp"
#include "ptx/emulator/races/race_report.hpp"

namespace fp4check::ptx::emulator {
namespace {

bool is_of_same_block(const Touch& one, const Touch& other) {
  return one.task == other.task && one.block == other.block;
}

// Keeps the two that are furthest apart: of different launches, else blocks, else warps.
void add_to_pair(Touch& latest, Touch& other, const Touch& now) {
  const auto distance = [&now](const Touch& touch) {
    if (touch.task != now.task) return touch.task == 0 ? 0 : 1;  // Most often it has ended.
    if (touch.block != now.block) return 4;
    return touch.thread / kLanes != now.thread / kLanes ? 3 : touch.thread != now.thread ? 2 : 0;
  };
  if (distance(latest) >= distance(other)) other = latest;
  latest = now;
}

}  // namespace

GlobalWatch::GlobalWatch(const Op& op, const Warp& warp, const Targets& targets, U32 size)
    : op_(op), warp_(warp), block_(*warp.block), targets_(targets), size_(size), lock_(block_.launch_watch->mutex) {
  block_.signals.note_global_access();
  block_.work += std::popcount(targets.watched) * (1 + size / 16) / 2;
}

template <typename Visit>
void GlobalWatch::for_each_record(int lane, const Visit& visit) {
  region_ = targets_.regions[lane];
  region_->history->for_each_record(targets_.at[lane] - region_->bytes, size_,
                                    [&](Record& record, U64 offset, U64 size) {
                                      offset_ = offset;
                                      visit(record, size);
                                    });
}

Touch GlobalWatch::touch_of(int lane) const {
  Touch touch{static_cast<U32>(block_.launch->moment.task), static_cast<U32>(block_.number), block_.order.now(),
              op_.place, static_cast<U16>(warp_.thread(lane))};
  if (op_.strength != Strength::kWeak) touch.flags = Touch::kStrong | (op_.has(kBlockScope) ? 0 : Touch::kWide);
  if (op_.has(kSwaps)) touch.flags |= Touch::kSwap;
  if (op_.has(kAsyncProxy)) touch.flags |= Touch::kBulk;
  return touch;
}

// NVIDIA's threadFenceReduction sample has no fence after its ticket. That works since the L1 cache starts a launch
// empty, and no block reads the line but this one, after the signal.
bool GlobalWatch::may_find_stale_line() const {
  constexpr U64 kLineBytes = 128;
  const auto may_have_cached = [this](const Touch& reader) {
    return reader.task == static_cast<U32>(block_.launch->moment.task) && !reader.has(Touch::kStrong) &&
           (reader.block != static_cast<U32>(block_.number) || reader.time < block_.signals.time_of_latest_receipt());
  };
  return region_->history->any_record_near(
      offset_, kLineBytes, [&](const Record& record) { return std::ranges::any_of(record.readers, may_have_cached); });
}

// CUB's selection in place says with no fence that it has read a tile, since those loads have ended. Such signals are
// not followed, so any will do. A write that does not wait for one shows when blocks run in another order.
bool GlobalWatch::may_have_been_told_of(const Touch& read) const {
  const auto signal = block_.launch_watch->latest_signals.find(read.block);
  return block_.signals.has_polled() && signal != block_.launch_watch->latest_signals.end() &&
         read.time < signal->second;
}

bool GlobalWatch::comes_before(const Touch& earlier, Use earlier_use, U32 thread, Use use) const {
  const Moment& moment = block_.launch->moment;
  if (earlier.task != static_cast<U32>(moment.task)) {
    const Timeline::Entry* task = moment.concurrent(earlier.task);
    if (task == nullptr || task->number != moment.overlapped) return task == nullptr;
    // A launch that never lets the next begin has ended by then, and only its writes may be on their way.
    const bool has_ended = task->role.kernel != nullptr && !task->role.kernel->launches_dependents;
    return (earlier_use == Use::kRead && has_ended) || block_.signals.has_awaited_earlier_launch(thread);
  }
  if (earlier.has(Touch::kInFlight) || op_.has(kReadOnly)) return false;
  const bool changes_proxy = op_.has(kAsyncProxy) && use == Use::kRead && !earlier.has(Touch::kBulk);
  if (changes_proxy && !block_.kernel->has_proxy_fence) return false;
  if (earlier.block == static_cast<U32>(block_.number)) {
    if (block_.order.comes_before(actor_of(earlier.thread), earlier.time, thread)) return true;
    if (earlier_use == Use::kRead && earlier.has(Touch::kExchanged) &&
        block_.order.exchanged_load_comes_before(earlier.thread, earlier.time, thread))
      return true;
  } else if (earlier_use == Use::kRead && may_have_been_told_of(earlier)) {
    return true;
  }
  const bool is_cached = use == Use::kRead && op_.strength == Strength::kWeak && !op_.has(kUncached);
  return block_.signals.has_received(earlier, thread, is_cached) ||
         (is_cached && block_.signals.has_received(earlier, thread, false) && !may_find_stale_line());
}

bool GlobalWatch::races(const Touch& earlier, Use earlier_use, const Touch& now, Use use) const {
  if (earlier.task == 0 || earlier.has(Touch::kSettled)) return false;
  // Strong accesses do not race with each other. But a value that is taken as it comes has to be there by then.
  const Touch::Flags reach = is_of_same_block(earlier, now) ? Touch::kStrong : Touch::kWide;
  const bool takes_data = use == Use::kRead && op_.has(kTakesData) && earlier.has(Touch::kData);
  if (earlier.has(reach) && now.has(reach) && !takes_data) return false;
  // The usual loop around a compare-and-swap takes its first guess with a plain load.
  if (use == Use::kRead && op_.strength == Strength::kWeak && earlier.has(Touch::kSwap)) return false;
  if (earlier_use == Use::kRead && now.has(Touch::kSwap)) return false;
  // A poll has ended before anything that its thread does next.
  if (earlier_use == Use::kRead && earlier.has(Touch::kStrong) && earlier.task == now.task) return false;
  // Threads that agree on a value may each read it after their own write.
  if (earlier.has(Touch::kAgreedWidely) && earlier.task == now.task && use == Use::kRead) return false;
  Touch alike = earlier;
  for (int lane = 0; earlier.has(Touch::kAgreedInWarp) && lane < kLanes; ++lane) {
    alike.thread = earlier.thread / kLanes * kLanes + lane;
    if (comes_before(alike, earlier_use, now.thread, use)) return false;
  }
  return !comes_before(earlier, earlier_use, now.thread, use);
}

[[gnu::always_inline]] inline void GlobalWatch::require_order(const Touch& earlier, Use earlier_use, const Touch& now,
                                                              Use use) const {
  // Most often an earlier task has made that access, or none.
  if (earlier.task == 0 || (earlier.task != now.task && block_.launch->moment.concurrent(earlier.task) == nullptr))
    return;
  if (races(earlier, earlier_use, now, use))
    report({*region_, offset_, earlier, earlier_use, use}, op_, warp_, static_cast<int>(now.thread % kLanes));
}

void GlobalWatch::require_visible(Record& record, const Touch& now) const {
  const Sample* sample = block_.conditions->sample;
  if (sample != nullptr && !sample->is_certain(record.writer, now.task)) throw Abandoned();
  if (!region_->history->is_written(record)) block_.footprint.doubts.insert({Doubt::kUnwrittenGlobal, op_.place});
  for (Touch* writer : {&record.writer, &record.other_writer}) {
    require_order(*writer, Use::kWrite, now, Use::kRead);
    // Having seen a flag, a thread may reset it with a plain store.
    const bool is_seen = writer->has(Touch::kStrong) && now.has(Touch::kStrong) && !op_.has(kTakesData);
    if (is_seen) writer->flags |= Touch::kSettled;
  }
}

void GlobalWatch::read() {
  for_each_lane(targets_.watched, [this](int lane) {
    Touch now = touch_of(lane);
    if (op_.has(kExchanged)) now.flags |= Touch::kExchanged;
    if (now.has(Touch::kStrong)) block_.signals.receive(op_, warp_, lane, targets_.at[lane], size_);
    for_each_record(lane, [&](Record& record, U64 /*size*/) {
      require_visible(record, now);
      add_to_pair(record.readers[0], record.readers[1], now);
    });
  });
}

void GlobalWatch::send_signal(int lane) {
  if (!message_) {
    message_ = block_.signals.compose(op_, warp_);
    if (block_.kernel->awaits_signals) block_.launch_watch->latest_signals[block_.number] = block_.order.tick();
  }
  block_.signals.send(*message_, targets_.at[lane], size_);
}

void GlobalWatch::overwrite(Record& record, Touch now, bool changes) {
  if (changes) {
    for (const Touch& writer : {record.writer, record.other_writer})
      require_order(writer, Use::kWrite, now, Use::kWrite);
    for (const Touch& reader : record.readers) require_order(reader, Use::kRead, now, Use::kWrite);
  } else if (Touch& first = record.writer; first.task == now.task && !first.has(Touch::kInFlight) &&
                                           !now.has(Touch::kBulk) &&
                                           (first.has(Touch::kAgreedInWarp) || first.has(Touch::kAgreedWidely) ||
                                            races(first, Use::kWrite, now, Use::kWrite))) {
    // Whatever comes after either write gets the value, so the first stands for both.
    const bool is_of_same_warp = first.block == now.block && first.thread / kLanes == now.thread / kLanes;
    first.flags |= is_of_same_warp ? Touch::kAgreedInWarp : Touch::kAgreedWidely;
    return;
  }
  if (now.has(Touch::kBulk)) now.flags |= Touch::kInFlight;
  const bool ignores_old_value = op_.results == 0 || op_.has(kUnused);
  if (now.has(Touch::kStrong) && ignores_old_value) {
    if (!message_->to_own_block) now.flags |= Touch::kData;
    return add_to_pair(record.writer, record.other_writer, now);
  }
  record.writer = now;
  record.other_writer = {};
}

void GlobalWatch::write(int lane, const void* bytes) {
  if (op_.strength != Strength::kWeak) send_signal(lane);
  const Touch now = touch_of(lane);
  for_each_record(lane, [&](Record& record, U64 size) {
    const U8* old = region_->bytes + offset_;
    const bool is_same = std::memcmp(old, static_cast<const U8*>(bytes) + (old - targets_.at[lane]), size) == 0;
    overwrite(record, now, !is_same || !region_->history->is_written(record));
  });
}

void GlobalWatch::update(int lane) {
  send_signal(lane);  // First, so that whoever is told of the ticket also knows what its own taker did.
  if (!op_.has(kUnused)) block_.signals.receive(op_, warp_, lane, targets_.at[lane], size_);
  const Touch now = touch_of(lane);
  for_each_record(lane, [&](Record& record, U64 /*size*/) {
    if (!op_.has(kUnused)) {
      require_visible(record, now);
    } else if (!op_.has(kReplaces) && !region_->history->is_written(record)) {
      block_.footprint.doubts.insert({Doubt::kUnwrittenGlobal, op_.place});
    }
    overwrite(record, now, true);
  });
}

void GlobalWatch::end_bulk_write(int lane) {
  const Touch now = touch_of(lane);
  for_each_record(lane, [&](Record& record, U64 /*size*/) {
    for (Touch* writer : {&record.writer, &record.other_writer}) {
      if (!writer->has(Touch::kInFlight) || !is_of_same_block(*writer, now) || writer->thread != now.thread) continue;
      writer->flags &= ~Touch::kInFlight;
      writer->time = now.time;
    }
  });
}

void watch_transfer(const Moment& moment, const Region& region, U64 offset, U64 size, Use use, std::string_view doing) {
  if (!region.history || !region.is_writable) return;
  const Touch now{.task = static_cast<U32>(moment.task)};
  if (use == Use::kWrite) {
    constexpr U64 kLargeBytes = 64 << 10;
    const Touch reader{.task = region.history->last_reader};
    if (const Timeline::Entry* task = moment.concurrent(reader.task))
      report({region, offset, reader, Use::kRead, use}, *task, doing);
    region.history->sole_writer = size == region.size && size >= kLargeBytes ? now.task : 0;
    if (size > kMostBytesAtOnce && size == region.size && region.history->try_first_write(now.task)) return;
  }
  if (size > kMostBytesAtOnce) throw Unsupported("a copy, memset or operator on more than 4 GiB");
  region.history->for_each_record(offset, size, [&](Record& record, U64 at, U64 /*size*/) {
    const auto require_order = [&](const Touch& earlier, Use earlier_use) {
      const Timeline::Entry* task = earlier.task == now.task ? nullptr : moment.concurrent(earlier.task);
      if (task != nullptr) report({region, at, earlier, earlier_use, use}, *task, doing);
    };
    for (const Touch& writer : {record.writer, record.other_writer}) require_order(writer, Use::kWrite);
    if (use == Use::kRead) return add_to_pair(record.readers[0], record.readers[1], now);
    for (const Touch& reader : record.readers) require_order(reader, Use::kRead);
    record = {.writer = now};
  });
}

}  // namespace fp4check::ptx::emulator
