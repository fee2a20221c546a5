// A kernel with global atomics runs on one host thread, so these need no atomicity of their own.
#include <cstring>

#include "ptx/emulator/errors.hpp"
#include "ptx/emulator/instructions/accessing.hpp"
#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/instructions/reductions.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator::memory {
namespace {

enum Slots : U8 { kOld, kAddress, kOperand, kReplacement, kOperation, kType, kAlignment };

void update(const Op& op, Warp& warp, void* /*result*/) {
  const Type& type = **warp.row<const Type*>(op.slots[kType]);
  const auto operation = static_cast<Reduction::Operation>(*warp.row<U32>(op.slots[kOperation]));
  const U32 size = type.bytes();
  const Targets targets =
      locate(op, warp, warp.active,
             {op.space, op.slots[kAddress], op.value, size, *warp.row<U32>(op.slots[kAlignment]), Use::kWrite});
  if (targets.shared != 0) warp.block->shadow.read(op, warp, targets, size);
  if (targets.remote != 0) RemoteWatch::visit(op, warp, targets, size, Use::kRead);
  std::optional<GlobalWatch> watch;
  if (targets.watched != 0) watch.emplace(op, warp, targets, size);
  for_each_lane(warp.active, [&](int lane) {
    if (has_lane(targets.watched, lane)) watch->update(lane);
    U64 old = 0;
    std::memcpy(&old, targets.at[lane], size);
    const U64 operand = warp.row<U64>(op.slots[kOperand])[lane] & ~U64{0} >> (64 - type.bits);
    const Reduction reduction{operation, type, !has_lane(targets.shared, lane)};
    const U64 next = reduction.combined(old, operand, warp.row<U64>(op.slots[kReplacement])[lane]);
    std::memcpy(targets.at[lane], &next, size);
    warp.row<U64>(op.slots[kOld])[lane] = old;
    warp.has_polled |= next == old;
  });
  if (targets.shared != 0) warp.block->shadow.write(op, warp, targets, size, kAllLanes);
  if (targets.remote != 0) RemoteWatch::visit(op, warp, targets, size, Use::kWrite, kAllLanes);
}

}  // namespace

void atomic(Decoding& d) {
  const Type& type = d.type();
  const std::size_t first = d.opcode() == "atom" ? 1 : 0;
  const Reduction::Operation operation = Reduction::operation_of(d);
  const std::span<const Operand> operands = d.items(first + 1);
  if (std::ssize(operands) != d.vector_size() || (first == 1 && d.items(0).size() != operands.size())) {
    throw Unsupported("a vector of the wrong size");
  }
  const Value replacement = operation == Reduction::kCompareAndSwap ? d.widened(d.source(first + 2), false) : d.wide(0);
  ignore_policy(d, first + (operation == Reduction::kCompareAndSwap ? 3 : 2));
  Address address = d.address(first, d.space());
  d.kernel.blocks_communicate |= address.space != Space::kShared;

  d.kernel.has_shared_compare_and_swap |= operation == Reduction::kCompareAndSwap && address.space != Space::kGlobal;
  if (address.space != Space::kGlobal) note_shared_write(d, type.bytes());
  std::vector<Value> olds;
  for (const Operand& operand : operands) {
    const Value alignment = d.word(type.bytes() * (olds.empty() ? d.vector_size() : 1));
    const std::array sources{address.base,     d.widened(d.source(operand, type), false),
                             replacement,      d.word(operation),
                             d.pointer(&type), alignment};
    Op op = access_op(update, address);
    op.strength = Strength::kAtomic;
    op.traits = kLoads | ordering_traits(d) | (operation == Reduction::kCompareAndSwap ? kSwaps : 0) |
                (operation == Reduction::kExchange ? kReplaces : 0);
    d.emit(op, {&olds.emplace_back(d.fresh(true)), 1}, sources);
    address.offset += type.bytes();
  }
  for (std::size_t i = 0; first == 1 && i < olds.size(); ++i)
    d.result(d.items(0)[i], type.is_wide() ? olds[i] : d.narrowed(olds[i]), type);
}

}  // namespace fp4check::ptx::emulator::memory
