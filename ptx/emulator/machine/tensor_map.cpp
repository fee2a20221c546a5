#include "ptx/emulator/machine/tensor_map.hpp"

#include <cstring>

namespace fp4check::ptx::emulator {
namespace {

// Counts are stored less one, and strides in units of 16 bytes. The other 64 bytes hold nothing.
struct StoredMap {
  U64 address;
  U32 is_im2col : 1, version : 3, rank : 3, type : 4, interleave : 2, swizzle : 2, fills_with_nan : 1, hints : 3,
      atoms : 2, : 11;
  std::array<U32, 4> low_strides;
  U32 high_strides;  // Four bits of each.
  std::array<U32, TensorMap::kMostRank> sizes;
  U16 element_strides;  // Three bits of each.
  U8 spare;
  std::array<U8, TensorMap::kMostRank> box;
  U32 more_spare;
};
static_assert(sizeof(StoredMap) == 64);

}  // namespace

TensorMap TensorMap::read_from(const U8* bytes) {
  StoredMap stored{};
  std::memcpy(&stored, bytes, sizeof stored);
  TensorMap map{.address = stored.address,
                .rank = stored.rank + 1U,
                .type = stored.type,
                .swizzle = stored.swizzle,
                .fills_with_nan = stored.fills_with_nan != 0,
                .is_plain = (stored.is_im2col | stored.interleave | stored.atoms | stored.element_strides) == 0};
  for (U32 axis = 0; axis < kMostRank; ++axis) {
    map.sizes[axis] = U64{stored.sizes[axis]} + 1;
    map.box[axis] = stored.box[axis] + 1U;
    if (axis > 0)
      map.strides[axis] = (U64{stored.high_strides >> 4 * (axis - 1) & 15} << 32 | stored.low_strides[axis - 1]) * 16;
  }
  return map;
}

void TensorMap::write_to(U8* bytes) const {
  StoredMap stored{};
  stored.address = address;
  stored.rank = rank - 1;
  stored.type = type;
  stored.swizzle = swizzle;
  stored.fills_with_nan = fills_with_nan;
  stored.interleave = is_plain ? 0 : 1;
  for (U32 axis = 0; axis < kMostRank; ++axis) {
    stored.sizes[axis] = static_cast<U32>(sizes[axis] - 1);
    stored.box[axis] = static_cast<U8>(box[axis] - 1);
    if (axis == 0) continue;
    stored.low_strides[axis - 1] = static_cast<U32>(strides[axis] / 16);
    stored.high_strides |= static_cast<U32>(strides[axis] >> 36 & 15) << 4 * (axis - 1);
  }
  std::memset(bytes, 0, kBytes);
  std::memcpy(bytes, &stored, sizeof stored);
}

}  // namespace fp4check::ptx::emulator
