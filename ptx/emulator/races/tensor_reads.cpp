#include "ptx/emulator/races/tensor_reads.hpp"

#include <algorithm>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

void TensorReads::note_copy(U32 offset, U32 size, U32 width) {
  if (width == 0 && swizzles_.empty()) return;
  swizzles_.resize(block_.shared.size() / kLineBytes + 1);
  std::fill_n(swizzles_.begin() + offset / kLineBytes, size / kLineBytes, width);
}

void TensorReads::compare_swizzle(const Issuer& issuer, U32 offset, U32 width) {
  const U32 copied = offset / kLineBytes < swizzles_.size() ? swizzles_[offset / kLineBytes] : 0;
  if (copied != 0 && copied != width)
    block_.footprint.doubts.insert({Doubt::kOtherSwizzle, issuer.op.place, copied, width});
}

void TensorReads::begin_operation(U32 queue, U32 number) {
  constexpr std::size_t kUsualPieces = 768;
  operations_.emplace_back(Operation{queue, number, block_.order.tick()}).pieces.reserve(kUsualPieces);
  block_.note_address(operations_.back().time);  // It is progress, so the block does not hang.
}

const U8* TensorReads::read_piece(const Issuer& issuer, U32 offset, bool is_watched) {
  const Kernel& kernel = *block_.kernel;
  const auto holds = [offset](U32 begin, U32 size) { return offset >= begin && offset + kPieceBytes <= begin + size; };
  const auto is_around = [&](const SharedVariable& variable) { return holds(variable.offset, variable.size); };
  if (!holds(kernel.dynamic_shared_at, block_.launch->dynamic_shared_bytes) &&
      std::ranges::none_of(kernel.shared, is_around)) {
    issuer.warp.fail(issuer.op, issuer.lane, FaultKind::kOutside, "a matrix descriptor leads outside its shared memory",
                     describe_shared(kernel, offset));
  }
  if (!is_watched) {
    block_.shadow.poison_unwritten(issuer.op, offset, kPieceBytes);
    return &block_.shared[offset];
  }
  Operation& operation = operations_.back();
  operation.pieces.push_back(offset);
  block_.shadow.begin_tensor_read(issuer.op, issuer.warp, issuer.lane, offset, kPieceBytes, operation.time);
  return &block_.shared[offset];
}

void TensorReads::end_operations(U32 queue, U32 last_number) {
  std::erase_if(operations_, [&](const Operation& operation) {
    if (operation.queue != queue || operation.number > last_number) return false;
    block_.shadow.end_tensor_reads(operation.pieces, kPieceBytes, operation.time);
    return true;
  });
}

bool TensorReads::has_read_at(U32 time) const { return std::ranges::count(operations_, time, &Operation::time) > 0; }

}  // namespace fp4check::ptx::emulator
