// Captures graphs, makes larger calls, and replays the graphs. A workspace that grows must not free what they hold.
#pragma once

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

// Each case is for a new process, whose workspaces are still small. None unless the kernel works in graphs.
[[nodiscard]] std::vector<Case> outgrown_graphs(const Contract& contract, std::uint64_t seed);

}  // namespace fp4check
