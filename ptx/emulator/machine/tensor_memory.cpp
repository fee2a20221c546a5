#include "ptx/emulator/machine/tensor_memory.hpp"

#include <fmt/core.h>

#include <ranges>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

void TensorMemory::begin() {
  allocations_.clear();
  endings_.clear();
  may_allocate_ = true;
  last_columns_ = kColumns;
  operations_ = 0;
  run_ = {};
}

U32 TensorMemory::allocate(const Issuer& issuer, U32 columns) {
  const std::string size = fmt::format("{} columns", columns);
  if (columns < 32 || columns > kColumns || !std::has_single_bit(columns))
    issuer.misuse("an allocation of tensor memory is no power of two from 32 to 512", size);
  if (!may_allocate_) issuer.misuse("it allocates tensor memory after giving up the right to", size);
  if (columns > std::exchange(last_columns_, columns))
    issuer.misuse("an allocation of tensor memory is larger than an earlier one", size);
  U32 column = 0;
  const auto overlaps = [&](const Allocation& other) {
    return column < other.column + other.columns && other.column < column + columns;
  };
  while (std::ranges::any_of(allocations_, overlaps)) column += columns;
  if (column + columns > kColumns)
    issuer.warp.fail(issuer.op, issuer.lane, FaultKind::kDeadlock,
                     "it hangs: its block already holds too much tensor memory", size);
  allocations_.push_back({column, columns, issuer.op.place});
  words_.resize(std::size_t{kRows} * kColumns);
  records_.resize(std::size_t{kRows} / kRowsOfARecord * kColumns);
  for (U32 index = 0; index < kRows; ++index) std::fill_n(row(index) + column, columns, block_.conditions->poison);
  for_each_record(issuer, {0, kRows, column, columns}, [](Record& record) { record = {}; });
  block_.work += columns;
  return column;
}

void TensorMemory::free(const Issuer& issuer, U32 address, U32 columns) {
  // Any part that begins an allocation may go first.
  const auto found = std::ranges::find(allocations_, address, &Allocation::column);
  if (found == allocations_.end() || columns > found->columns || columns < 32 || !std::has_single_bit(columns))
    issuer.misuse("it frees tensor memory that it has not allocated",
                  fmt::format("{} columns at {:#x}", columns, address));
  for_each_record(issuer, {0, kRows, address, columns}, [&](const Record& record) {
    // The other block of a pair may have told it that all is done, and its clocks do not know of that.
    if (block_.cluster->blocks.size() > 1) return;
    require_order(record.writer, Use::kWrite, issuer, "frees");
    require_order(record.loader, Use::kRead, issuer, "frees");
  });
  *found = {address + columns, found->columns - columns, found->place};
  if (found->columns == 0) allocations_.erase(found);
}

void TensorMemory::require_all_freed(const Warp& warp) const {
  if (allocations_.empty()) return;
  warp.fail({.place = allocations_.front().place}, 0, FaultKind::kMisuse,
            "the block ends, and has not freed the tensor memory that it allocates",
            fmt::format("{} columns", allocations_.front().columns));
}

template <typename Visit>
void TensorMemory::for_each_record(const Issuer& issuer, const Area& area, const Visit& visit) {
  U32 held = 0;
  for (const Allocation& own : allocations_) {
    const U32 first = std::max(own.column, area.column),
              end = std::min(own.column + own.columns, area.column + area.columns);
    held += std::max(first, end) - first;
  }
  if (held != area.columns || area.row + area.rows > kRows) {
    issuer.warp.fail(
        issuer.op, issuer.lane, FaultKind::kOutside, "it uses tensor memory that it has not allocated",
        fmt::format("{} columns from {}, {} lanes from {}", area.columns, area.column, area.rows, area.row));
  }
  if (area.column < run_.column + run_.columns && run_.column < area.column + area.columns) end_run();
  for (U32 group = area.row / kRowsOfARecord; group * kRowsOfARecord < area.row + area.rows; ++group) {
    for (U32 column = 0; column < area.columns; ++column) visit(records_[group * kColumns + area.column + column]);
  }
}

bool TensorMemory::comes_before(const Mark& mark, const Issuer& issuer) const {
  const U32 thread = issuer.warp.thread(issuer.lane);
  switch (mark.kind) {
    case Mark::kNone: return true;
    case Mark::kStoreInFlight:
    case Mark::kLoadInFlight: return false;
    case Mark::kWarp:
      return issuer.warp.block != &block_ || mark.warp == issuer.warp.index ||
             block_.order.comes_before(Step{mark.warp, kAllLanes, mark.time}, thread);
    case Mark::kOperation: break;
  }
  for (const Ending& ending : endings_ | std::views::reverse) {
    if (ending.count >= mark.time && block_.order.comes_before(ending.actor, ending.time, thread)) return true;
  }
  return false;
}

void TensorMemory::require_order(const Mark& mark, Use earlier_use, const Issuer& issuer,
                                 std::string_view doing) const {
  if (comes_before(mark, issuer)) return;
  constexpr std::array kLacks{"", "before it has awaited a commit of that", "with no barrier between",
                              "before tcgen05.wait::st", "before tcgen05.wait::ld"};
  issuer.warp.fail(issuer.op, issuer.lane, FaultKind::kRace,
                   fmt::format("a race: {} {} tensor memory at {}, and {}, a thread {} it",
                               mark.kind == Mark::kOperation ? "a tensor core" : "a warp", verb_of(earlier_use),
                               block_.line_of(mark.place), kLacks.at(mark.kind), doing));
}

void TensorMemory::note_if_unwritten(const Record& record, const Issuer& issuer) {
  if (record.writer.kind == Mark::kNone)
    block_.footprint.doubts.insert({Doubt::kUnwrittenTensorMemory, issuer.op.place});
}

void TensorMemory::access_by_warp(const Issuer& issuer, const Area& area, Use use) {
  const U32 first = issuer.warp.index % 4 * kLanes;
  if (area.row < first || area.row + area.rows > first + kLanes) {
    issuer.misuse("a warp reaches for lanes of tensor memory that are another's",
                  fmt::format("{} lanes from {}, while its own begin at {}", area.rows, area.row, first));
  }
  const Mark::Kind of_a_load = issuer.op.has(kLingers) ? Mark::kLoadInFlight : Mark::kWarp;
  const Mark now{use == Use::kRead ? of_a_load : Mark::kStoreInFlight, static_cast<U8>(issuer.warp.index),
                 issuer.op.place, block_.order.now()};
  for_each_record(issuer, area, [&](Record& record) {
    const bool is_own_store =
        use == Use::kWrite && record.writer.kind == Mark::kStoreInFlight && record.writer.warp == now.warp;
    if (!is_own_store) require_order(record.writer, Use::kWrite, issuer, verb_of(use));
    if (use == Use::kWrite) {
      for (const Mark& reader : {record.loader, record.reading_operation})
        require_order(reader, Use::kRead, issuer, "writes");
    }
    if (use == Use::kRead) note_if_unwritten(record, issuer);
    (use == Use::kRead ? record.loader : record.writer) = now;
  });
  block_.work += 2 * U64{area.columns};
}

void TensorMemory::await(const Warp& warp, Use use) {
  const std::size_t first = std::size_t{warp.index} % 4 * kLanes / kRowsOfARecord * kColumns;
  for (std::size_t i = first; i < std::min(records_.size(), first + 2 * std::size_t{kColumns}); ++i) {
    Mark& mark = use == Use::kRead ? records_[i].loader : records_[i].writer;
    if (mark.kind > Mark::kWarp && mark.warp == warp.index)
      mark = {Mark::kWarp, mark.warp, mark.place, block_.order.now()};
  }
}

void TensorMemory::begin_operation() { block_.tensor_reads.begin_operation(0, ++operations_); }

void TensorMemory::access_by_operation(const Issuer& issuer, const Area& area, Use use) {
  const Mark now{Mark::kOperation, 0, issuer.op.place, operations_};
  const char* doing = use == Use::kRead ? "has a tensor core read" : "has a tensor core write";
  for_each_record(issuer, area, [&](Record& record) {
    if (record.writer.kind != Mark::kOperation) require_order(record.writer, Use::kWrite, issuer, doing);
    if (use == Use::kWrite) require_order(std::exchange(record.loader, {}), Use::kRead, issuer, doing);
    if (use == Use::kRead) note_if_unwritten(record, issuer);
    (use == Use::kRead ? record.reading_operation : record.writer) = now;
  });
}

bool TensorMemory::continues_sums(const Issuer& issuer, const Area& area) {
  if (area != run_) return false;
  latest_of_run_ = {Mark::kOperation, 0, issuer.op.place, operations_};
  return true;
}

void TensorMemory::begin_run(const Issuer& issuer, const Area& area) {
  end_run();
  run_ = area;
  continues_sums(issuer, area);
}

void TensorMemory::end_run() {
  for (U32 group = 0; group < run_.rows / kRowsOfARecord; ++group) {
    for (Record& record : std::span(records_).subspan(group * kColumns + run_.column, run_.columns))
      record.writer = latest_of_run_;
  }
  run_ = {};
}

void TensorMemory::end_operations(U32 count, std::optional<U32> actor) {
  block_.tensor_reads.end_operations(0, count);
  endings_.push_back({count, actor.value_or(0), actor ? block_.order.now() : block_.order.start()});
}

}  // namespace fp4check::ptx::emulator
