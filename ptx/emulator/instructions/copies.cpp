// cp.async and bulk copies.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/landing.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/reductions.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator::copies {
namespace {

using Queue = AsyncState::Queue;

enum Slots : U8 {
  kTo,
  kFrom,
  kSize,
  kValidSize,
  kMbarrier = kValidSize,
  kByteMask = kValidSize,
  kOperation = kValidSize,
  kRanks,
  kType = kRanks
};

void copy_pieces(const Op& op, Warp& warp, void* /*result*/) {
  Block& block = *warp.block;
  const U32 size = *warp.row<U32>(op.slots[kSize]);
  const Targets to = locate(op, warp, warp.active, {Space::kShared, op.slots[kTo], 0, size, size, Use::kWrite});
  Lanes changed = 0;
  for_each_group(warp.active, warp.row<U32>(op.slots[kValidSize]), [&](U32 count, Lanes alike) {
    if (count > size)
      warp.fail(op, first_of(alike), FaultKind::kMisuse, "cp.async has a source larger than the copy",
                fmt::format("{} bytes", count));
    const Targets from =
        locate(op, warp, count == 0 ? 0 : alike, {Space::kGlobal, op.slots[kFrom], 0, count, size, Use::kRead});
    if (from.watched != 0) GlobalWatch(op, warp, from, count).read();
    for_each_lane(alike, [&](int lane) {
      std::array<U8, 16> piece{};
      if (count > 0) std::memcpy(piece.data(), from.at[lane], count);
      if (std::memcmp(to.at[lane], piece.data(), size) != 0) changed |= kLaneBits[lane];
      std::memcpy(to.at[lane], piece.data(), size);
    });
  });
  block.order.tick();  // Its time tells this copy from others to the same bytes.
  block.shadow.write(op, warp, to, size, changed);
  for_each_lane(warp.active, [&](int lane) {
    const Copy copy = block.shadow.begin_copy(op, warp, lane, offset_of(warp, to, lane), size, Use::kWrite);
    block.async.groups_of(warp.thread(lane), AsyncState::kPlainCopies).add(copy);
  });
}

// Writes the bytes of each 16 that the mask names.
void store_in_bulk(const Op& op, Warp& warp, int lane, const Targets& to, const U8* from, U32 size) {
  constexpr U32 kWhole = 0xFFFF;
  const U32 mask = warp.row<U32>(op.slots[kByteMask])[lane] & kWhole;
  const U32 step = mask == kWhole ? size : 1;
  for (U32 offset = 0; offset < size; offset += step) {
    if ((mask >> offset % 16 & 1) == 0) continue;
    const Targets part =
        locate(op, warp, kLaneBits[lane], {Space::kGlobal, op.slots[kTo], offset, step, 1, Use::kWrite});
    GlobalWatch watch(op, warp, part, step);
    watch.write(lane, from + offset);
    std::memcpy(part.at[lane], from + offset, step);
  }
  warp.block->async.groups_of(warp.thread(lane), AsyncState::kBulkCopies)
      .add(BulkWrite{to.regions[lane], to.at[lane], size});
}

// `op.space` is the source's, and `op.value` says whether the destination is shared.
void copy_in_bulk(const Op& op, Warp& warp, void* /*result*/) {
  Block& block = *warp.block;
  for_each_lane(warp.active, [&](int lane) {
    const Lanes own = kLaneBits[lane];
    const U32 size = warp.row<U32>(op.slots[kSize])[lane];
    if (size % 16 != 0)
      warp.fail(op, lane, FaultKind::kMisuse, "a bulk copy's size is no multiple of 16", fmt::format("{} bytes", size));
    if (size == 0) return;
    const Targets from = locate(op, warp, own, {op.space, op.slots[kFrom], 0, size, 16, Use::kRead});
    block.order.tick();
    if (from.watched != 0) GlobalWatch(op, warp, from, size).read();
    if (from.shared != 0) {
      block.shadow.require_proxy_fence(op, warp, lane, offset_of(warp, from, lane), size, Use::kRead);
      block.shadow.read(op, warp, from, size);
    }
    if (op.value == 0) {
      const Targets to = locate(op, warp, own, {Space::kGlobal, op.slots[kTo], 0, size, 16, Use::kWrite});
      if (op.strength == Strength::kAtomic) {
        const auto operation = static_cast<Reduction::Operation>(*warp.row<U32>(op.slots[kOperation]));
        reduce_in_bulk(op, warp, lane, to, {from.at[lane], size},
                       {operation, **warp.row<const Type*>(op.slots[kType]), true});
      } else {
        store_in_bulk(op, warp, lane, to, from.at[lane], size);
      }
      const Copy copy = block.shadow.begin_copy(op, warp, lane, offset_of(warp, from, lane), size, Use::kRead);
      return block.async.groups_of(warp.thread(lane), AsyncState::kBulkCopies).add(copy);
    }
    const auto word = [&](Slots slot) { return warp.row<U32>(op.slots[slot])[lane]; };
    land(op, warp, lane,
         {word(kTo), word(kMbarrier), 16, size,
          op.sources > kRanks ? std::optional(word(kRanks) & 0xFFFF) : std::nullopt},
         {from.at[lane], size});
  });
}

void commit_groups(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    warp.block->async.groups_of(warp.thread(lane), static_cast<Queue>(op.value)).commit();
  });
}

void await_groups(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    CopyGroups& groups = warp.block->async.groups_of(warp.thread(lane), static_cast<Queue>(op.value));
    const U32 pending = warp.row<U32>(op.slots[0])[lane];
    groups.wait(pending, warp.block->shadow, actor_of(warp.thread(lane)));
    const bool awaits_reads_alone = warp.row<U32>(op.slots[1])[lane] != 0;
    if (!awaits_reads_alone) groups.wait_for_writes(pending, op, warp, lane);
  });
}

void track_copies(const Op& op, Warp& warp, void* /*result*/) {
  Block& block = *warp.block;
  const Targets flags = locate_shared(op, warp, warp.active, {op.space, op.slots[0], op.value, 8, 8, Use::kRead});
  for_each_lane(warp.active, [&](int lane) {
    Mbarrier& barrier = block.async.mbarrier_at(op, warp, lane, offset_of(warp, flags, lane));
    std::vector<Copy>& copies = block.async.groups_of(warp.thread(lane), AsyncState::kPlainCopies).copies();
    std::erase_if(copies, [&](const Copy& copy) { return !block.shadow.is_in_flight(copy); });
    barrier.tracked.insert(barrier.tracked.end(), copies.begin(), copies.end());
    barrier.arrive(op, warp, lane, warp.row<U32>(op.slots[1])[lane]);
  });
}

U64 queue_of(const Decoding& d) { return d.has("bulk") ? AsyncState::kBulkCopies : AsyncState::kPlainCopies; }

}  // namespace

void copy(Decoding& d) {
  const U64 size = d.operand(2).value;
  if (d.operand(2).kind != Operand::Kind::kInteger || (size != 4 && size != 8 && size != 16))
    throw Unsupported("such a size");
  Value valid = d.word(size);
  if (d.operand_count() > (d.has("L2::cache_hint") ? 4 : 3)) {
    const Type* type = d.register_type(d.operand(3));
    const bool may_ignore_source = type != nullptr && type->kind == TypeKind::kPredicate;
    valid = may_ignore_source ? chosen(d, d.predicate(3), d.word(0), valid) : d.word_at(3);
  }
  ignore_policy(d, d.operand_count() - 1);
  note_shared_write(d, size);
  d.act({.run = copy_pieces, .traits = d.has("cg") ? U16{kUncached} : U16{0}},
        {address_at(d, 0, Space::kShared), address_at(d, 1, Space::kGlobal), d.word(size), valid});
}

void bulk_copy(Decoding& d) {
  const bool to_shared = !d.has("bulk_group");
  if (to_shared != (d.space(0) == Space::kShared)) throw Unsupported("such a direction");
  const bool multicasts = d.has("multicast::cluster");
  ignore_policy(d, (to_shared ? 4 : 3) + (multicasts ? 1 : 0));
  d.kernel.has_bulk_copy = true;
  const Value byte_mask = d.has("cp_mask") ? d.source(d.operand_count() - 1, type_named("b16")) : d.word(~0U);
  // cuda::memcpy_async picks a bulk copy by itself, and asks its callers for no proxy fence.
  const bool is_hidden = d.kernel.sources->comes_from(d.place, "cuda/__memcpy_async/dispatch_memcpy_async.h");
  const U16 traits = kUncached | kHandsOver | (is_hidden ? 0 : kAsyncProxy);
  std::vector sources{address_at(d, 0, d.space(0)), address_at(d, 1, d.space(1)), d.word_at(2),
                      to_shared ? address_at(d, 3, Space::kShared) : byte_mask};
  if (multicasts) sources.push_back(d.source(4, type_named("b16")));
  Op op{.run = copy_in_bulk, .space = d.space(1), .traits = traits, .value = to_shared};
  if (d.has("reduce")) {
    make_reducing(op, d);
    sources[kOperation] = d.word(Reduction::operation_of(d));
    sources.push_back(d.pointer(&d.type()));
  }
  d.emit(op, {}, sources);
}

void commit(Decoding& d) { d.act({.run = commit_groups, .value = queue_of(d)}); }

void wait(Decoding& d) {
  if (d.has("wait_all")) commit(d);
  d.act({.run = await_groups, .value = queue_of(d)},
        {d.has("wait_all") ? d.word(0) : d.word_at(0), d.word(d.has("read"))});
}

// Without .noinc the arrival is one that the instruction itself adds to the count.
void track(Decoding& d) {
  const Address address = d.address(0, d.space());
  d.act(access_op(track_copies, address), {address.base, d.word(d.has("noinc"))});
}

}  // namespace fp4check::ptx::emulator::copies
