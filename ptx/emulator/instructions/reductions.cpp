#include "ptx/emulator/instructions/reductions.hpp"

#include <cmath>
#include <cstring>

#include "ptx/emulator/instructions/numbers.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

U64 combined_elements(Reduction::Operation operation, FloatFormat format, U32 old, U32 operand, bool flushes) {
  const auto flush = [flushes](double x) { return flushes && std::abs(x) < 0x1p-126 ? std::copysign(0.0, x) : x; };
  const double a = flush(decode(old, format));
  const double b = flush(decode(operand, format));
  // A double has more than twice the bits, so rounding twice does no harm.
  double result = flush(a + b);
  if (operation != Reduction::kAdd) {
    const bool is_less = a < b || (a == b && std::signbit(a));
    result = std::isnan(b) || (!std::isnan(a) && is_less == (operation == Reduction::kMin)) ? a : b;
  }
  return encode(result, format, Rounding::kNearestEven);
}

U64 combined_floats(Reduction::Operation operation, const Type& type, U64 old, U64 operand, bool flushes) {
  if (type.is_wide()) return std::bit_cast<U64>(std::bit_cast<double>(old) + std::bit_cast<double>(operand));
  const auto element = [&](int shift) {
    return combined_elements(operation, type.format, old >> shift, operand >> shift, type.format == kF32 && flushes)
           << shift;
  };
  return type.count == 1 ? element(0) : element(0) | element(16);
}

U64 combined_integers(Reduction::Operation operation, const Type& type, U64 old, U64 operand, U64 replacement) {
  const U64 sign = type.is_signed() ? U64{1} << (type.bits - 1) : 0;
  switch (operation) {
    case Reduction::kAdd: return old + operand;
    case Reduction::kMin:
    case Reduction::kMax: return ((old ^ sign) < (operand ^ sign)) == (operation == Reduction::kMin) ? old : operand;
    case Reduction::kAnd: return old & operand;
    case Reduction::kOr: return old | operand;
    case Reduction::kXor: return old ^ operand;
    case Reduction::kExchange: return operand;
    case Reduction::kCompareAndSwap: return old == operand ? replacement : old;
    case Reduction::kIncrement: return old >= operand ? 0 : old + 1;
    case Reduction::kDecrement: break;
  }
  return old == 0 || old > operand ? operand : old - 1;
}

}  // namespace

Reduction::Operation Reduction::operation_of(Decoding& d) {
  return static_cast<Operation>(d.which({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}));
}

U64 Reduction::combined(U64 old, U64 operand, U64 replacement) const {
  return type.is_float() ? combined_floats(operation, type, old, operand, flushes)
                         : combined_integers(operation, type, old, operand, replacement);
}

void make_reducing(Op& op, Decoding& d) {
  op.strength = Strength::kAtomic;
  op.traits |= kUnused;
  d.kernel.blocks_communicate = true;
}

void reduce_in_bulk(const Op& op, Warp& warp, int lane, const Targets& to, std::span<const U8> bytes,
                    const Reduction& reduction) {
  const auto size = static_cast<U32>(bytes.size());
  const U32 step = reduction.type.bytes();
  GlobalWatch watch(op, warp, to, size);
  watch.update(lane);
  for (U32 at = 0; at < size; at += step) {
    U64 old = 0, operand = 0;
    std::memcpy(&old, to.at[lane] + at, step);
    std::memcpy(&operand, &bytes[at], step);
    const U64 next = reduction.combined(old, operand);
    std::memcpy(to.at[lane] + at, &next, step);
  }
  warp.block->work += size / step;
  warp.block->async.groups_of(warp.thread(lane), AsyncState::kBulkCopies)
      .add(BulkWrite{to.regions[lane], to.at[lane], size});
}

}  // namespace fp4check::ptx::emulator
