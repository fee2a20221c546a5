#include "ptx/emulator/decode/builder.hpp"

#include <algorithm>

#include "ptx/emulator/errors.hpp"

namespace fp4check::ptx::emulator {

Builder::Builder() { new_block(); }

Value Builder::fresh(bool is_wide) {
  graph_.registers.push_back({is_wide});
  return {static_cast<Slot>(graph_.registers.size() - 1), is_wide ? 64 : 32};
}

Value Builder::constant(U64 bits, bool is_wide) {
  if (!is_wide) bits = static_cast<U32>(bits);
  const auto [known, is_new] = constants_.try_emplace({bits, is_wide}, static_cast<Slot>(graph_.registers.size()));
  if (is_new) graph_.registers.push_back({is_wide, bits});
  return {known->second, is_wide ? 64 : 32};
}

void Builder::require_widths(std::initializer_list<Value> values, std::initializer_list<bool> wide) {
  if (!std::ranges::equal(values, wide, {}, &Value::is_wide)) throw Unsupported("an operand of the wrong width");
}

Value Builder::compute(Handler handler, bool is_wide, std::initializer_list<Value> sources, U64 value) {
  const Value result = fresh(is_wide);
  emit({.run = handler, .flow = Flow::kMerge, .is_pure = true, .value = value}, {&result, 1}, sources);
  last_computed_ = result.slot;
  return result;
}

void Builder::emit(Op op, std::span<const Value> results, std::span<const Value> sources) {
  constexpr std::size_t kMostOps = 1 << 21;
  if (++op_count_ > kMostOps) throw Unsupported("a kernel of more than two million operations");
  if (results.size() + sources.size() > op.slots.size()) throw Unsupported("too many operands");
  op.place = place;
  op.results = static_cast<U8>(results.size());
  op.sources = static_cast<U8>(sources.size());
  const auto rest = std::ranges::transform(results, op.slots.begin(), &Value::slot).out;
  std::ranges::transform(sources, rest, &Value::slot);
  graph_.blocks[block_].ops.push_back(op);
  last_computed_ = ~Slot{0};
}

void Builder::assign(Value to, Value from) {
  require_widths({to}, {from.is_wide()});
  if (to.slot == from.slot) return;
  if (from.slot != last_computed_) {
    constexpr auto kCopy = []<typename T>(T bits) { return bits; };
    from.is_wide() ? apply_as<U64>(kCopy, from) : apply_as<U32>(kCopy, from);
  }
  graph_.blocks[block_].ops.back().slots[0] = to.slot;
  last_computed_ = ~Slot{0};
}

U32 Builder::new_block() {
  graph_.blocks.emplace_back();
  return static_cast<U32>(graph_.blocks.size() - 1);
}

void Builder::end_block(Flow flow, std::span<const Value> sources, std::vector<U32> next) {
  emit({.flow = flow}, {}, sources);
  graph_.blocks[block_].next = std::move(next);
  block_ = new_block();
}

void Builder::jump(U32 block) { end_block(Flow::kJump, {}, {block}); }
void Builder::exit() { end_block(Flow::kExit, {}, {}); }

void Builder::branch(Value predicate, U32 if_true, U32 if_false) {
  end_block(Flow::kBranch, {&predicate, 1}, {if_true, if_false});
}

}  // namespace fp4check::ptx::emulator
