// The shared memory that a block's tensor cores are reading. Nothing may write it until they are known to be done.
#pragma once

#include <deque>
#include <vector>

#include "ptx/emulator/machine/warp.hpp"

namespace fp4check::ptx::emulator {

// The thread that has a tensor core do something. It may be of the other block of a pair.
struct Issuer {
  const Op& op;
  const Warp& warp;
  int lane;

  [[noreturn]] void misuse(std::string_view what, std::string_view details = {}) const {
    warp.fail(op, lane, FaultKind::kMisuse, what, details);
  }
};

class TensorReads {
 public:
  static constexpr U32 kPieceBytes = 16;

  explicit TensorReads(Block& block) : block_(block) {}
  void clear() { operations_.clear(); }

  // The operations of one queue end in the order of their numbers.
  void begin_operation(U32 queue, U32 number);
  // For the latest operation. Throws Fault unless the piece lies in shared memory and is ready to be read.
  const U8* read_piece(const Issuer& issuer, U32 offset);
  void end_operations(U32 queue, U32 last_number);
  // Whether the read in flight that has this time is a tensor core's.
  bool has_read_at(U32 time) const;

 private:
  struct Operation {
    U32 queue = 0, number = 0, time = 0;
    std::vector<U32> pieces;
  };

  Block& block_;
  std::deque<Operation> operations_;
};

}  // namespace fp4check::ptx::emulator
