// A matrix in shared memory, as a descriptor of tcgen05 gives it (PTX ISA 9.7.16.3 and 9.7.16.4.1).
#pragma once

#include <span>

#include "ptx/emulator/machine/tensor_memory.hpp"

namespace fp4check::ptx::emulator {

class MatrixDescriptor {
 public:
  // Throws Fault for bits that the manual forbids.
  MatrixDescriptor(const TensorMemory::Doer& doer, U64 bits);

  // Fills `rows` with one row after another, each of `row_bytes`.
  void read_k_major(TensorMemory& memory, U32 row_bytes, std::span<U8> rows) const;
  // The same where the matrix is stored transposed.
  void read_mn_major(TensorMemory& memory, U32 row_bytes, U32 element_bytes, std::span<U8> rows) const;

 private:
  const U8* piece_at(TensorMemory& memory, U32 offset) const;

  const TensorMemory::Doer& doer_;
  U32 start_, leading_, stride_, width_ = 0;
};

// The other block of the pair too, if the instruction is for both. Throws Fault if there is none.
[[nodiscard]] std::vector<Block*> blocks_of_group(const TensorMemory::Doer& doer, bool is_pair);

}  // namespace fp4check::ptx::emulator
