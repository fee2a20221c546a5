#include "ptx/emulator/instructions/landing.hpp"

#include <fmt/core.h>

#include <cstring>

#include "ptx/emulator/instructions/numbers.hpp"

namespace fp4check::ptx::emulator {
namespace {

U64 address_in(U32 rank, U32 address) {
  return kSharedWindow | (kFirstRank + rank) << kOwnerShift | (address & kOffsetMask);
}

void land_at(const Op& op, Warp& warp, int lane, const Landing& landing, U64 address, U64 mbarrier,
             std::span<const U8> bytes) {
  const auto size = static_cast<U32>(bytes.size());
  const Targets to =
      locate_at(op, warp, lane, address, {.size = size, .alignment = landing.alignment, .use = Use::kWrite});
  Block& owner = owner_of(warp, to, lane);
  const U32 offset = offset_of(warp, to, lane);
  if (&owner != warp.block) owner.shadow.write_from_afar(op, warp, lane, offset, size);
  owner.order.tick();
  const bool changes = std::memcmp(to.at[lane], bytes.data(), size) != 0;
  const Copy copy = owner.shadow.begin_bulk_write(op, warp, lane, offset, size, changes);
  std::memmove(to.at[lane], bytes.data(), size);
  owner.tensor_reads.note_copy(offset, size, landing.swizzle_bytes);
  const Targets flag = locate_at(op, warp, lane, mbarrier, {.size = 8, .alignment = 8});
  Mbarrier& barrier = owner_of(warp, flag, lane).async.mbarrier_at(op, warp, lane, offset_of(warp, flag, lane));
  if (barrier.owner != warp.block && owner.cluster->is_watched())
    owner.cluster->signal(warp, *barrier.owner, barrier.offset, false);
  barrier.tracked.push_back(copy);
  barrier.pending_bytes -= landing.counted_bytes;
  barrier.settle();
  warp.block->work += size / 32;
}

}  // namespace

std::vector<Block*> blocks_named(const Op& op, const Warp& warp, int lane, U32 ranks) {
  const std::vector<Block*>& all = warp.block->cluster->blocks;
  if (ranks >> all.size() != 0) {
    warp.fail(op, lane, FaultKind::kMisuse, "a multicast names a block that its cluster lacks",
              fmt::format("the mask is {:#x}", ranks));
  }
  std::vector<Block*> blocks;
  for_each_lane(ranks, [&](int rank) { blocks.push_back(all[rank]); });
  return blocks;
}

void land(const Op& op, Warp& warp, int lane, const Landing& landing, std::span<const U8> bytes) {
  if (!landing.ranks)
    return land_at(op, warp, lane, landing, kSharedWindow | landing.address, kSharedWindow | landing.mbarrier, bytes);
  const Block* told = warp.block->cluster->owner_of(landing.mbarrier, *warp.block);
  for (const Block* block : blocks_named(op, warp, lane, *landing.ranks)) {
    const U32 rank = landing.is_for_a_pair && told != nullptr ? (block->rank & ~1U) | (told->rank & 1) : block->rank;
    land_at(op, warp, lane, landing, address_in(block->rank, landing.address), address_in(rank, landing.mbarrier),
            bytes);
  }
}

Value address_at(Decoding& d, std::size_t index, Space space) {
  const Address address = d.address(index, space);
  if (address.space != space) throw Unsupported("a variable of another space");
  return address.offset == 0 ? address.base : sum_of(d, address.base, constant_like(d, address.base, address.offset));
}

}  // namespace fp4check::ptx::emulator
