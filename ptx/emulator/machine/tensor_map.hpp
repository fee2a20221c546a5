// What a CUtensorMap says. The CuTe DSL writes its bytes without the driver, so they are laid out as in its output.
#pragma once

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

// Swaps pieces of 16 bytes within rows of `width` bytes, by the address's bits from 7 on (PTX ISA 9.7.16.3.3).
constexpr U32 swizzled(U32 address, U32 width) { return address ^ ((address >> 7) & (width / 16 - 1)) << 4; }

struct TensorMap {
  static constexpr U32 kBytes = 128, kAlignment = 64, kMostRank = 5;
  // The types from the twelfth on: packed FP4, and FP4 and FP6 of which each 16 take 16 bytes of shared memory.
  static constexpr U32 kPackedFp4 = 11, kTypes = 14;

  U64 address = 0;
  U32 rank = 1;
  U32 type = 0;     // Up to bf16 as tensormap.replace numbers them.
  U32 swizzle = 0;  // 0 for none, and then 32, 64 and 128 bytes.
  bool fills_with_nan = false;
  bool is_plain = true;                           // Not im2col or interleaved, and without element strides.
  std::array<U64, kMostRank> sizes{}, strides{};  // The first stride is not used.
  std::array<U32, kMostRank> box{};

  // From a type of tensormap.replace, which has two of tf32 before the packed ones.
  static constexpr U32 type_numbered(U32 number) { return number < 11 ? number : number - (number < 13 ? 4 : 2); }
  U32 bits() const { return std::to_array<U32>({8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 4, 4, 6}).at(type); }
  bool is_widened() const { return type > kPackedFp4; }
  U32 swizzle_bytes() const { return 16 << swizzle; }

  [[nodiscard]] static TensorMap read_from(const U8* bytes);
  void write_to(U8* bytes) const;
};

}  // namespace fp4check::ptx::emulator
