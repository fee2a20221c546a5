// A tensor map that a kernel makes or changes itself, as Triton's descriptors do (PTX ISA 9.7.9.28 and 9.7.13.16).
#include <cstring>

#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/landing.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"
#include "ptx/emulator/machine/tensor_map.hpp"
#include "ptx/emulator/races/global_watch.hpp"

namespace fp4check::ptx::emulator::copies {
namespace {

constexpr U32 kMapBytes = TensorMap::kBytes;

enum class Field : U8 { kAddress, kRank, kBox, kSize, kStride, kStep, kType, kInterleave, kSwizzle, kAtoms, kFilling };

void set_field(TensorMap& map, Field field, U64 axis, U64 value) {
  const auto require = [](bool condition) {
    if (!condition) throw Unsupported("tensormap.replace with such a value");
  };
  require(axis < TensorMap::kMostRank - (field == Field::kStride ? 1 : 0));
  switch (field) {
    case Field::kAddress: map.address = value; break;
    case Field::kRank:
      require(value < TensorMap::kMostRank);
      map.rank = static_cast<U32>(value + 1);
      break;
    case Field::kBox:
      require(value >= 1 && value <= 256);
      map.box.at(axis) = static_cast<U32>(value);
      break;
    case Field::kSize: map.sizes.at(axis) = value; break;
    case Field::kStride: map.strides.at(axis + 1) = value; break;
    case Field::kStep: require(value == 1); break;
    case Field::kType:
      require(value < 16);
      map.type = TensorMap::type_numbered(static_cast<U32>(value));
      break;
    case Field::kInterleave:
    case Field::kAtoms: require(value == 0); break;
    case Field::kSwizzle:
      require(value <= 3);
      map.swizzle = static_cast<U32>(value);
      break;
    case Field::kFilling: map.fills_with_nan = value != 0; break;
  }
}

void write_map(const Op& op, Warp& warp, int lane, const Targets& to, const U8* bytes) {
  if (to.watched != 0) GlobalWatch(op, warp, to, kMapBytes).write(lane, bytes);
  const bool changes = std::memcmp(to.at[lane], bytes, kMapBytes) != 0;
  std::memcpy(to.at[lane], bytes, kMapBytes);
  if (to.shared != 0) warp.block->shadow.write(op, warp, to, kMapBytes, changes ? kLaneBits[lane] : 0);
}

// Its sources are the address, the field, the axis and the value.
void replace_field(const Op& op, Warp& warp, void* /*result*/) {
  for_each_lane(warp.active, [&](int lane) {
    const Targets at = locate(op, warp, kLaneBits[lane], {op.space, op.slots[0], op.value, kMapBytes, 64, Use::kWrite});
    const auto source = [&](int slot) { return warp.row<U64>(op.slots[slot])[lane]; };
    TensorMap map = TensorMap::read_from(at.at[lane]);
    set_field(map, static_cast<Field>(source(1)), source(2), source(3));
    std::array<U8, kMapBytes> bytes{};
    map.write_to(bytes.data());
    write_map(op, warp, lane, at, bytes.data());
  });
}

void copy_map(const Op& op, Warp& warp, void* /*result*/) {
  const Targets from = locate(op, warp, kLaneBits[0], {Space::kShared, op.slots[1], 0, kMapBytes, 64, Use::kRead});
  warp.block->shadow.read(op, warp, from, kMapBytes);
  write_map(op, warp, 0, locate(op, warp, kLaneBits[0], {Space::kGlobal, op.slots[0], 0, kMapBytes, 64, Use::kWrite}),
            from.at[0]);
}

}  // namespace

void replace_in_map(Decoding& d) {
  const int field = d.which({"global_address", "rank", "box_dim", "global_dim", "global_stride", "element_stride",
                             "elemtype", "interleave_layout", "swizzle_mode", "swizzle_atomicity", "fill_mode"});
  const Address address = d.address(0, d.space());
  const Value axis = d.operand_count() > 2 ? d.widened(d.word_at(1), false) : d.wide(0);
  d.act(access_op(replace_field, address),
        {address.base, d.wide(field), axis, d.widened(d.source(d.operand_count() - 1), false)});
}

void publish_map(Decoding& d) {
  gather_warp(d);
  d.ignore_from(2);  // The size is always 128.
  d.act({.run = copy_map}, {address_at(d, 0, Space::kGlobal), address_at(d, 1, Space::kShared)});
}

}  // namespace fp4check::ptx::emulator::copies
