// What atomics and reducing copies make of the value that they find.
#pragma once

#include <span>

#include "ptx/emulator/instructions/accessing.hpp"

namespace fp4check::ptx::emulator {

struct Reduction {
  enum Operation : U8 { kAdd, kMin, kMax, kAnd, kOr, kXor, kExchange, kCompareAndSwap, kIncrement, kDecrement };

  Operation operation;
  const Type& type;
  bool flushes;  // Subnormals, if the type is f32.

  [[nodiscard]] static Operation operation_of(Decoding& d);
  [[nodiscard]] U64 combined(U64 old, U64 operand, U64 replacement = 0) const;
};

// Makes a bulk copy to global memory one that reduces: each element of it is then a relaxed atomic.
void make_reducing(Op& op, Decoding& d);

// Combines the bytes into global memory, as part of the lane's open bulk group.
void reduce_in_bulk(const Op& op, Warp& warp, int lane, const Targets& to, std::span<const U8> bytes,
                    const Reduction& reduction);

}  // namespace fp4check::ptx::emulator
