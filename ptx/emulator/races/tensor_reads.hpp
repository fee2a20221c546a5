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
  void clear() {
    operations_.clear();
    swizzles_.clear();
  }

  // `width` is 0 for a copy without a tensor map. A descriptor of another swizzle than a copy's raises a doubt.
  void note_copy(U32 offset, U32 size, U32 width);
  void compare_swizzle(const Issuer& issuer, U32 offset, U32 width);

  // The operations of one queue end in the order of their numbers.
  void begin_operation(U32 queue, U32 number);
  // For the latest operation. Throws Fault unless the piece lies in shared memory and is ready to be read.
  // One that is not watched races with nothing.
  const U8* read_piece(const Issuer& issuer, U32 offset, bool is_watched);
  void end_operations(U32 queue, U32 last_number);
  // Whether the read in flight that has this time is a tensor core's.
  bool has_read_at(U32 time) const;

 private:
  static constexpr U32 kLineBytes = 128;

  struct Operation {
    U32 queue = 0, number = 0, time = 0;
    std::vector<U32> pieces;
  };

  Block& block_;
  std::deque<Operation> operations_;
  std::vector<U8> swizzles_;  // For each line of shared memory.
};

}  // namespace fp4check::ptx::emulator
