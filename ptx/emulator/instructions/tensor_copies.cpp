// cp.async.bulk.tensor: a box of a tensor in global memory, to or from shared memory (PTX ISA 5.5).
#include <fmt/core.h>

#include <cstring>

#include "ptx/emulator/instructions/landing.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/reductions.hpp"
#include "ptx/emulator/machine/tensor_map.hpp"

namespace fp4check::ptx::emulator::copies {
namespace {

enum TensorSlots : U8 { kMap, kTile, kFlag, kReduction = kFlag, kMask, kFirstCoordinate };
enum TensorFlags : U8 { kMulticasts = 1, kInAPair = 2 };
constexpr U32 kTileAlignment = 128, kPiece = 16;
constexpr U16 kNanOfEachType = 0x7FF7;

class Box {
 public:
  Box(const Op& op, Warp& warp, int lane) : op_(op), warp_(warp), lane_(lane) {
    const Targets at = locate_at(op, warp, lane, warp.row<U64>(op.slots[kMap])[lane],
                                 {.size = TensorMap::kBytes, .alignment = TensorMap::kAlignment});
    map = TensorMap::read_from(at.at[lane]);
    if (map.address == 0 || map.type >= TensorMap::kTypes)
      warp.fail(op, lane, FaultKind::kMisuse, "a tensor copy is given no tensor map");
    if (!map.is_plain)
      throw Unsupported("a tensor map that is im2col, interleaved or strided, or swizzled in wider atoms");
    if (map.rank + kFirstCoordinate != op.sources) {
      warp.fail(op, lane, FaultKind::kMisuse, "a tensor copy has another rank than its map",
                fmt::format("the map has {}", map.rank));
    }
    for (U32 axis = 1; axis < map.rank; ++axis) rows *= map.box[axis];
    row_bytes = map.box[0] * map.bits() / 8;
    const U32 width = map.is_widened() ? map.box[0] : row_bytes;
    if (width % kPiece != 0 || (map.swizzle_bytes() > kPiece && width != map.swizzle_bytes()))
      throw Unsupported("a tensor map whose inner box is not as wide as its swizzle");
    if (U64{rows} * row_bytes > kMaxSharedBytes)
      warp.fail(op, lane, FaultKind::kOutside, "a tensor copy's box is larger than shared memory");
  }

  U32 word(int slot) const { return warp_.row<U32>(op_.slots[slot])[lane_]; }

  // Calls visit(place in the dense box, targets, bytes) for the part of each row that lies inside the tensor.
  template <typename Visit>
  void for_each_row(Use use, const Visit& visit) const {
    const S64 start = coordinate(0);
    if (start * map.bits() % 8 != 0)
      warp_.fail(op_, lane_, FaultKind::kMisaligned, "a tensor copy begins in the middle of a byte");
    const S64 first = std::max<S64>(start, 0), end = std::min<S64>(start + map.box[0], static_cast<S64>(map.sizes[0]));
    const auto size = static_cast<U32>((end - first) * map.bits() / 8);
    for (U32 row = 0; row < rows && first < end; ++row) {
      U64 address = map.address + first * map.bits() / 8;
      bool is_inside = true;
      for (U32 axis = 1, rest = row; axis < map.rank; rest /= map.box[axis++]) {
        const auto index = static_cast<U64>(coordinate(axis) + rest % map.box[axis]);
        is_inside &= index < map.sizes[axis];
        address += index * map.strides[axis];
      }
      if (is_inside)
        visit(S64{row} * row_bytes + (first - start) * map.bits() / 8,
              locate_at(op_, warp_, lane_, address, {Space::kGlobal, 0, 0, size, 1, use}), size);
    }
  }

  // Where a piece of the dense box lies in the tile. The swizzle follows the address, not the start of the tile.
  U32 place_of(U32 piece) const {
    const U32 tile = word(kTile) & kOffsetMask;
    return swizzled(tile + piece * kPiece, map.swizzle_bytes()) - tile;
  }

  TensorMap map;
  U32 rows = 1, row_bytes = 0;

 private:
  S64 coordinate(U32 axis) const { return static_cast<S32>(word(kFirstCoordinate + static_cast<int>(axis))); }

  const Op& op_;
  Warp& warp_;
  int lane_;
};

void load_box(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    const Box box(op, warp, lane);
    const U32 size = box.rows * box.row_bytes;
    std::vector<U16> filled(size / 2, box.map.fills_with_nan ? kNanOfEachType : 0);
    auto* dense = reinterpret_cast<U8*>(filled.data());
    box.for_each_row(Use::kRead, [&](U64 place, const Targets& from, U32 bytes) {
      if (from.watched != 0) GlobalWatch(op, warp, from, bytes).read();
      std::memcpy(dense + place, from.at[lane], bytes);
    });
    // The gaps of a padded type are left unwritten (5.5.1.1), so they get a poison.
    const U32 used = box.map.is_widened() ? 2 * box.map.bits() : kPiece;
    std::vector<U8> tile(std::size_t{size} / used * kPiece, 0xFF);
    for (U32 piece = 0; piece < size / used; ++piece)
      std::memcpy(&tile[box.place_of(piece)], dense + std::size_t{piece} * used, used);
    const std::optional<U32> ranks =
        (op.value & kMulticasts) != 0 ? std::optional(box.word(kMask) & 0xFFFF) : std::nullopt;
    land(op, warp, lane,
         {box.word(kTile), box.word(kFlag), kTileAlignment, size, ranks, (op.value & kInAPair) != 0,
          box.map.swizzle_bytes()},
         tile);
  });
}

// The map says what the elements are.
Reduction reduction_of(const Box& box) {
  constexpr U32 kFirstType = 2, kFlushingF32 = 8;
  constexpr std::array kTypes{"u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16"};
  if (box.map.type - kFirstType >= kTypes.size()) throw Unsupported("a reducing copy of elements of that type");
  return {static_cast<Reduction::Operation>(box.word(kReduction)), type_named(kTypes.at(box.map.type - kFirstType)),
          box.map.type == kFlushingF32};
}

void store_box(const Op& op, Warp& warp, void* /*result*/) {
  Block& block = *warp.block;
  for_each_lane(warp.active, [&](int lane) {
    const Box box(op, warp, lane);
    if (box.map.is_widened()) throw Unsupported("a tensor store of a padded type");
    const U32 size = box.rows * box.row_bytes;
    const Targets from =
        locate_at(op, warp, lane, kSharedWindow | box.word(kTile), {.size = size, .alignment = kTileAlignment});
    const U32 offset = offset_of(warp, from, lane);
    block.order.tick();
    block.shadow.require_proxy_fence(op, warp, lane, offset, size, Use::kRead);
    block.shadow.read(op, warp, from, size);
    std::vector<U8> dense(size);
    for (U32 piece = 0; piece < size / kPiece; ++piece)
      std::memcpy(&dense[std::size_t{piece} * kPiece], from.at[lane] + box.place_of(piece), kPiece);
    CopyGroups& groups = block.async.groups_of(warp.thread(lane), AsyncState::kBulkCopies);
    const auto reduction = op.strength == Strength::kAtomic ? std::optional(reduction_of(box)) : std::nullopt;
    box.for_each_row(Use::kWrite, [&](U64 place, const Targets& to, U32 bytes) {
      if (reduction) return reduce_in_bulk(op, warp, lane, to, {&dense[place], bytes}, *reduction);
      GlobalWatch watch(op, warp, to, bytes);
      watch.write(lane, &dense[place]);
      std::memcpy(to.at[lane], &dense[place], bytes);
      groups.add(BulkWrite{to.regions[lane], to.at[lane], bytes});
    });
    Copy copy = block.shadow.begin_copy(op, warp, lane, offset, size, Use::kRead);
    copy.may_outlast_block = true;  // CUTLASS's epilogues for sm_100 end without a wait.
    groups.add(copy);
    block.work += size / 8;
  });
}

}  // namespace

void tensor_copy(Decoding& d) {
  const bool loads = !d.has("bulk_group"), multicasts = d.has("multicast::cluster");
  const std::span<const Operand> box = d.items(loads ? 1 : 0);
  if (box.size() != 2 || std::ssize(box[1].items) != d.which({"1d", "2d", "3d", "4d", "5d"}) + 1)
    throw Unsupported("coordinates of another rank");
  std::vector sources{d.source(box[0], type_named("b64")), address_at(d, loads ? 0 : 1, Space::kShared),
                      loads ? address_at(d, 2, Space::kShared) : d.word(0),
                      multicasts ? d.source(3, type_named("b16")) : d.word(0)};
  for (const Operand& coordinate : box[1].items) sources.push_back(d.source(coordinate, type_named("s32")));
  ignore_policy(d, d.operand_count() - 1);
  d.kernel.has_bulk_copy = true;
  const U64 flags = (multicasts ? U64{kMulticasts} : 0) | (d.has("cta_group::2") ? U64{kInAPair} : 0);
  Op op{.run = loads ? load_box : store_box, .traits = kUncached | kHandsOver | kAsyncProxy, .value = flags};
  if (d.has("reduce")) {
    make_reducing(op, d);
    sources[kReduction] = d.word(Reduction::operation_of(d));
  }
  d.emit(op, {}, sources);
}

}  // namespace fp4check::ptx::emulator::copies
