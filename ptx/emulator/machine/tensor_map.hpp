// The 128 opaque bytes of a CUtensorMap, as the emulator fills them.
#pragma once

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

// Swaps pieces of 16 bytes within rows of `width` bytes, by the address's bits from 7 on (PTX ISA 9.7.16.3.3).
constexpr U32 swizzled(U32 address, U32 width) { return address ^ ((address >> 7) & (width / 16 - 1)) << 4; }

struct TensorMap {
  static constexpr U32 kMark = 0x70616D74, kMostRank = 5;
  static constexpr U16 kNanFilling = 0x7FF7;  // NaN in each type of floats.

  U32 mark = kMark;
  U8 rank = 0;
  U8 bits = 0;              // Of an element.
  U8 swizzle_bytes = 16;    // 16 for none.
  bool is_widened = false;  // Each 16 elements take 16 bytes of shared memory.
  U64 address = 0;
  std::array<U64, kMostRank> sizes{}, strides{};  // The first stride is not used.
  std::array<U16, kMostRank> box{};
  U16 filling = 0;  // What each 16 bits outside the tensor read as.
};
static_assert(sizeof(TensorMap) <= 128);

}  // namespace fp4check::ptx::emulator
