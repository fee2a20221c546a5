// A kernel between decoding and running: basic blocks over numbered registers.
#pragma once

#include <optional>
#include <vector>

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

struct Register {
  bool is_wide = false;
  std::optional<U64> constant;
};

struct BasicBlock {
  std::vector<Op> ops;  // Pure ones have the flow kMerge. The last is a branch, a jump or an exit, if it is reachable.
  std::vector<U32> next;  // For a branch: where the predicate holds, then where it does not.
};

struct FlowGraph {
  std::vector<BasicBlock> blocks;  // The first is the entry.
  std::vector<Register> registers;
};

// Drops unreachable blocks, gives each loop one last block and sorts them as Kernel::block_starts says.
void order_blocks(FlowGraph& graph);

// Adds the traits that follow from how the results of loads and atomics are used.
void mark_load_uses(FlowGraph& graph, Kernel& kernel);

// Gives the registers of an ordered graph their rows, and moves its code into the kernel.
void lay_out(FlowGraph& graph, Kernel& kernel);

}  // namespace fp4check::ptx::emulator
