// PTX names thousands of registers. Sharing rows among them keeps a warp in the CPU's first cache.
#include <algorithm>
#include <cstring>
#include <utility>

#include "ptx/emulator/decode/flow_graph.hpp"

namespace fp4check::ptx::emulator {
namespace {

// A stretch is a run of operations that no other lanes can interrupt.
struct Lifetime {
  U32 first = ~U32{0}, last = 0;  // Positions of operations.
  U32 stretch = 0;                // The one in which it was last written.
  // If not, no other lanes run while it is live, so its row is scratch, whose inactive lanes can be overwritten.
  bool outlives_stretch = false;

  void cover(U32 position) {
    first = std::min(first, position);
    last = std::max(last, position);
  }
};

std::vector<Lifetime> lifetimes_of_uses(const FlowGraph& graph) {
  std::vector<Lifetime> lifetimes(graph.registers.size());
  U32 position = 0;
  U32 stretch = 0;
  for (const BasicBlock& block : graph.blocks) {
    ++stretch;
    for (const Op& op : block.ops) {
      if (op.may_wait()) ++stretch;
      for (const Slot source : op.source_slots()) {
        lifetimes[source].outlives_stretch |= lifetimes[source].stretch != stretch;
        lifetimes[source].cover(position);
      }
      for (const Slot result : op.result_slots()) {
        lifetimes[result].stretch = stretch;
        lifetimes[result].cover(position);
      }
      if (op.may_wait()) ++stretch;
      for (const Slot result : op.result_slots()) lifetimes[result].outlives_stretch |= op.may_wait();
      ++position;
    }
  }
  return lifetimes;
}

// Extends each lifetime over the blocks in which the register is live. Returns those that are live at the entry.
std::vector<Slot> extend_over_blocks(const FlowGraph& graph, const Kernel& kernel, std::vector<Lifetime>& lifetimes) {
  std::vector<std::vector<U32>> predecessors(graph.blocks.size());
  std::vector<std::vector<U32>> readers(lifetimes.size());
  std::vector<std::vector<U32>> writers(lifetimes.size());
  const auto is_last = [](const std::vector<U32>& list, U32 block) { return !list.empty() && list.back() == block; };
  for (U32 block = 0; block < graph.blocks.size(); ++block) {
    for (const U32 next : graph.blocks[block].next) predecessors[next].push_back(block);
    for (const Op& op : graph.blocks[block].ops) {
      for (const Slot source : op.source_slots()) {
        const bool is_variable = lifetimes[source].outlives_stretch && !graph.registers[source].constant;
        if (is_variable && !is_last(writers[source], block)) readers[source].push_back(block);
      }
      for (const Slot result : op.result_slots()) {
        if (lifetimes[result].outlives_stretch && !is_last(writers[result], block)) writers[result].push_back(block);
      }
    }
  }
  std::vector<Slot> undefined;
  std::vector<Slot> seen_for(graph.blocks.size(), ~Slot{0});
  for (Slot slot = 0; slot < lifetimes.size(); ++slot) {
    for (std::vector<U32>& live_in = readers[slot]; !live_in.empty();) {
      const U32 block = live_in.back();
      live_in.pop_back();
      if (std::exchange(seen_for[block], slot) == slot) continue;
      if (block == 0) undefined.push_back(slot);
      lifetimes[slot].cover(kernel.block_starts[block]);
      for (const U32 earlier : predecessors[block]) {
        lifetimes[slot].cover(kernel.block_starts[earlier] + static_cast<U32>(graph.blocks[earlier].ops.size()) - 1);
        if (!std::ranges::binary_search(writers[slot], earlier)) live_in.push_back(earlier);
      }
    }
  }
  return undefined;
}

Slot add_constant(const Register& constant, std::vector<Row>& rows) {
  const std::size_t first = rows.size();
  rows.resize(first + (constant.is_wide ? 2 : 1));
  const std::size_t size = constant.is_wide ? sizeof(U64) : sizeof(U32);
  auto* bytes = reinterpret_cast<std::uint8_t*>(&rows[first]);
  for (int lane = 0; lane < kLanes; ++lane) std::memcpy(bytes + lane * size, &*constant.constant, size);
  return static_cast<Slot>(first * sizeof(Row) + 1);
}

// A linear scan. A row is free again only after its last reader, so a result never overlaps another's source.
std::vector<Slot> assign_rows(const FlowGraph& graph, const std::vector<Lifetime>& lifetimes, U32 positions,
                              Kernel& kernel) {
  std::vector<Slot> rows(lifetimes.size());
  std::vector<std::vector<Slot>> starting(positions);
  std::vector<std::vector<Slot>> ending(positions);
  for (Slot slot = 0; slot < lifetimes.size(); ++slot) {
    if (lifetimes[slot].first > lifetimes[slot].last) continue;
    if (graph.registers[slot].constant) {
      rows[slot] = add_constant(graph.registers[slot], kernel.constants);
      continue;
    }
    starting[lifetimes[slot].first].push_back(slot);
    ending[lifetimes[slot].last].push_back(slot);
  }
  std::array<std::array<std::vector<Slot>, 2>, 2> free;
  const auto pool_of = [&](Slot slot) -> auto& {
    return free[lifetimes[slot].outlives_stretch][graph.registers[slot].is_wide];
  };
  for (U32 position = 0; position < positions; ++position) {
    for (const Slot slot : starting[position]) {
      std::vector<Slot>& pool = pool_of(slot);
      if (pool.empty()) {
        pool.push_back(kernel.rows * sizeof(Row));
        kernel.rows += graph.registers[slot].is_wide ? 2 : 1;
      }
      rows[slot] = pool.back();
      pool.pop_back();
    }
    for (const Slot slot : ending[position]) pool_of(slot).push_back(rows[slot]);
  }
  return rows;
}

}  // namespace

void lay_out(FlowGraph& graph, Kernel& kernel) {
  U32 positions = 0;
  for (const BasicBlock& block : graph.blocks) {
    kernel.block_starts.push_back(positions);
    positions += static_cast<U32>(block.ops.size());
  }
  std::vector<Lifetime> lifetimes = lifetimes_of_uses(graph);
  const std::vector<Slot> undefined = extend_over_blocks(graph, kernel, lifetimes);
  const std::vector<Slot> rows = assign_rows(graph, lifetimes, positions, kernel);
  for (const Slot slot : undefined) {
    kernel.undefined_rows.push_back(rows[slot] / sizeof(Row));
    if (graph.registers[slot].is_wide) kernel.undefined_rows.push_back(rows[slot] / sizeof(Row) + 1);
  }
  kernel.ops.reserve(positions);
  for (BasicBlock& block : graph.blocks) {
    if (!block.next.empty()) block.ops.back().value = block.next.front() | U64{block.next.back()} << 32;
    for (Op& op : block.ops) {
      if (op.flow == Flow::kMerge && graph.registers[op.slots[0]].is_wide) op.flow = Flow::kMergeWide;
      if (op.flow <= Flow::kMergeWide && !lifetimes[op.slots[0]].outlives_stretch) op.flow = Flow::kPlain;
      for (int i = 0; i < op.results + op.sources; ++i) op.slots[i] = rows[op.slots[i]];
      kernel.ops.push_back(op);
    }
  }
}

}  // namespace fp4check::ptx::emulator
