// A matrix in shared memory, as a descriptor of tcgen05 or wgmma gives it (PTX ISA 9.7.16.3, 9.7.16.4.1, 9.7.15.5.1.2).
#pragma once

#include <span>
#include <vector>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

class MatrixDescriptor {
 public:
  enum class Family : U8 { kTcgen05, kWgmma };

  // The matrix lies in `owner`. Throws Fault for bits that the manual forbids.
  MatrixDescriptor(const Issuer& issuer, Block& owner, U64 bits, Family family = Family::kTcgen05);

  // Fills `rows` with one row after another from `first` on, each of `row_bytes`.
  void read_k_major(U32 first, U32 row_bytes, std::span<U8> rows) const;
  // The same where the matrix is stored transposed.
  void read_mn_major(U32 first, U32 row_bytes, U32 element_bytes, std::span<U8> rows) const;
  // The 32 rows of a tile of scales.
  void read_scales(std::span<U8> rows);

 private:
  const U8* piece_at(U32 offset) const;

  const Issuer& issuer_;
  Block& owner_;
  U32 start_, leading_, stride_, width_ = 0;
  U32 watched_end_ = ~0U;
};

// The other block of the pair too, if the instruction is for both. Throws Fault if there is none.
[[nodiscard]] std::vector<Block*> blocks_of_group(const Issuer& issuer, bool is_pair);

}  // namespace fp4check::ptx::emulator
