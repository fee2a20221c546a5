// A weak topological order: components in topological order, each with its head first and the rest ordered alike.
#include <algorithm>
#include <ranges>

#include "ptx/emulator/decode/flow_graph.hpp"
#include "ptx/emulator/errors.hpp"

namespace fp4check::ptx::emulator {
namespace {

using Component = std::vector<U32>;  // Its head comes last.

// Tarjan's algorithm on the blocks marked `open`, which it closes. Successors come first in the result.
std::vector<Component> components_from(const FlowGraph& graph, U32 start, std::vector<bool>& open) {
  struct Visit {
    U32 block, depth, lowest;
    std::size_t edges_done = 0;
  };
  constexpr U32 kUnseen = ~U32{0};
  std::vector<U32> depth(graph.blocks.size(), kUnseen);
  std::vector<U32> stack{start};
  std::vector<Visit> visits{{start, 0, 0}};
  std::vector<Component> components;
  depth[start] = 0;
  while (!visits.empty()) {
    Visit& visit = visits.back();
    const std::vector<U32>& next = graph.blocks[visit.block].next;
    if (visit.edges_done < next.size()) {
      const U32 block = next[visit.edges_done++];
      if (!open[block]) continue;
      visit.lowest = std::min(visit.lowest, depth[block]);
      if (depth[block] != kUnseen) continue;
      depth[block] = static_cast<U32>(stack.size());
      stack.push_back(block);
      visits.push_back({block, depth[block], depth[block]});
      continue;
    }
    const Visit done = visit;
    visits.pop_back();
    if (done.lowest < done.depth) {
      visits.back().lowest = std::min(visits.back().lowest, done.lowest);
      continue;
    }
    components.emplace_back(stack.rbegin(), stack.rend() - done.depth);
    stack.resize(done.depth);
    for (const U32 block : components.back()) open[block] = false;
  }
  return components;
}

// The edges back to the head go through a new block, at which the lanes of one round wait for each other.
U32 add_latch(FlowGraph& graph, const Component& loop) {
  const auto latch = static_cast<U32>(graph.blocks.size());
  Place place = 0;
  for (const U32 block : loop) {
    if (std::ranges::count(graph.blocks[block].next, loop.back()) > 0) place = graph.blocks[block].ops.back().place;
    std::ranges::replace(graph.blocks[block].next, loop.back(), latch);
  }
  graph.blocks.push_back({{{.flow = Flow::kLoop, .place = place}}, {loop.back()}});
  return latch;
}

void append_in_order(FlowGraph& graph, const Component& blocks, int nesting, std::vector<U32>& order) {
  if (nesting > 200) throw Unsupported("loops nested more than 200 deep");
  std::vector<bool> open(graph.blocks.size());
  for (const U32 block : blocks) open[block] = true;
  const std::vector<Component> components = components_from(graph, blocks.back(), open);
  for (const Component& component : std::views::reverse(components)) {
    if (component.size() == 1 && std::ranges::count(graph.blocks[component[0]].next, component[0]) == 0) {
      order.push_back(component[0]);
      continue;
    }
    const U32 latch = add_latch(graph, component);
    append_in_order(graph, component, nesting + 1, order);
    order.push_back(latch);
  }
}

// Labels leave many blocks that only jump on.
void skip_empty_blocks(FlowGraph& graph) {
  for (BasicBlock& block : graph.blocks) {
    for (U32& next : block.next) {
      for (int hops = 0; hops < 16 && graph.blocks[next].ops[0].flow == Flow::kJump; ++hops) {
        next = graph.blocks[next].next[0];
      }
    }
  }
}

}  // namespace

void order_blocks(FlowGraph& graph) {
  skip_empty_blocks(graph);
  Component all(graph.blocks.size());
  for (U32 i = 0; i < all.size(); ++i) all[all.size() - 1 - i] = i;
  std::vector<U32> order;
  append_in_order(graph, all, 0, order);

  std::vector<U32> rank(graph.blocks.size());
  for (U32 i = 0; i < order.size(); ++i) rank[order[i]] = i;
  std::vector<BasicBlock> sorted;
  sorted.reserve(order.size());
  for (const U32 block : order) {
    sorted.push_back(std::move(graph.blocks[block]));
    for (U32& next : sorted.back().next) next = rank[next];
  }
  graph.blocks = std::move(sorted);
}

}  // namespace fp4check::ptx::emulator
