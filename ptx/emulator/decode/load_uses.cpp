// What a kernel does with the values that it loads. That tells a poll from a read of data, and a load that has ended
// from one that may still be under way.
#include <algorithm>
#include <set>
#include <span>

#include "ptx/emulator/decode/flow_graph.hpp"

namespace fp4check::ptx::emulator {
namespace {

// The registers that the sources of such operations are computed from.
template <typename Test>
std::vector<bool> registers_that_feed(const FlowGraph& graph, const Test& is_sought) {
  std::vector<std::vector<const Op*>> makers(graph.registers.size());
  std::vector<const Op*> pending;
  for (const BasicBlock& block : graph.blocks) {
    for (const Op& op : block.ops) {
      if (is_sought(op)) pending.push_back(&op);
      if (!op.is_pure && !op.may_wait()) continue;
      for (const Slot result : op.result_slots()) makers[result].push_back(&op);
    }
  }
  std::vector<bool> feeds(graph.registers.size());
  while (!pending.empty()) {
    const Op& op = *pending.back();
    pending.pop_back();
    for (const Slot source : op.source_slots()) {
      if (!feeds[source]) pending.insert(pending.end(), makers[source].begin(), makers[source].end());
      feeds[source] = true;
    }
  }
  return feeds;
}

// Follows a load along every path, up to where its warp tells others that it is done with the memory.
class LoadFollower {
 public:
  LoadFollower(const FlowGraph& graph, const Op& load)
      : graph_(graph), holders_(load.result_slots().begin(), load.result_slots().end()) {}

  // On no path does anything wait for the load before that.
  bool outlasts_handover(U32 block, std::size_t next_op) {
    for (pending_ = {{block, next_op}}; !pending_.empty();) {
      const auto [at, first] = pending_.back();
      pending_.pop_back();
      if (!walk(graph_.blocks[at], first)) return false;
    }
    return true;
  }

 private:
  // False if the load has ended on this path.
  bool walk(const BasicBlock& block, std::size_t first) {
    const auto holds = [this](Slot slot) { return holders_.contains(slot); };
    const auto holds_or_is_constant = [&](Slot slot) { return holds(slot) || graph_.registers[slot].constant; };
    for (const Op& op : std::span(block.ops).subspan(first)) {
      if (op.has(kHandsOver)) return true;
      if (op.flow == Flow::kBarrier) return false;
      if (std::ranges::none_of(op.source_slots(), holds)) continue;
      // Unpacking is no use, since the assembler moves or drops it.
      if (!op.is_pure || !std::ranges::all_of(op.source_slots(), holds_or_is_constant)) return false;
      holders_.insert(op.slots[0]);
    }
    for (const U32 next : block.next) {
      if (seen_.insert(next).second) pending_.emplace_back(next, 0);
    }
    return true;
  }

  const FlowGraph& graph_;
  std::set<Slot> holders_;  // Of the value, or of pieces of it.
  std::set<U32> seen_;
  std::vector<std::pair<U32, std::size_t>> pending_;
};

// The memory model calls such an access weak. But it goes whole to the L2 cache, and stream-K kernels lock with it.
void strengthen_if_a_flag(Op& op, Kernel& kernel) {
  if (!op.has(kMayBeAFlag) || op.strength != Strength::kWeak || !kernel.has_fence) return;
  op.strength = Strength::kVolatile;
  kernel.blocks_communicate = true;
}

}  // namespace

void mark_load_uses(FlowGraph& graph, Kernel& kernel) {
  const std::vector<bool> is_used = registers_that_feed(graph, [](const Op& op) { return !op.is_pure; });
  const std::vector<bool> steers =
      registers_that_feed(graph, [](const Op& op) { return op.flow == Flow::kBranch || op.has(kSwaps); });
  const std::vector<bool> is_exchanged =
      registers_that_feed(graph, [](const Op& op) { return op.flow == Flow::kCollective || op.has(kSharesSources); });
  for (U32 block = 0; block < graph.blocks.size(); ++block) {
    for (std::size_t i = 0; i < graph.blocks[block].ops.size(); ++i) {
      Op& op = graph.blocks[block].ops[i];
      if (!op.has(kLoads)) continue;
      const auto has_result_in = [&op](const std::vector<bool>& set) {
        return std::ranges::any_of(op.result_slots(), [&set](Slot slot) { return set[slot]; });
      };
      if (!has_result_in(is_used)) op.traits |= kUnused;
      if (has_result_in(is_used) && !has_result_in(steers) && !op.has(kAcquires)) op.traits |= kTakesData;
      if (has_result_in(is_exchanged)) op.traits |= kExchanged;
      if (has_result_in(steers)) strengthen_if_a_flag(op, kernel);
      kernel.awaits_signals |= op.strength != Strength::kWeak && op.space != Space::kShared && !op.has(kUnused);
      if (kernel.has_bulk_copy && op.space != Space::kGlobal && LoadFollower(graph, op).outlasts_handover(block, i + 1))
        op.traits |= kLingers;
    }
  }
  for (auto& block : graph.blocks) {
    for (Op& op : block.ops) {
      if (kernel.awaits_signals && !op.has(kLoads)) strengthen_if_a_flag(op, kernel);
    }
  }
}

}  // namespace fp4check::ptx::emulator
