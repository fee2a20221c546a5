// Cases that each need a new process, in which the kernel has set nothing up yet.
#pragma once

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

// Captures graphs, makes larger calls, and replays the graphs. A workspace that grows must not free what they hold.
// None unless the kernel works in graphs.
[[nodiscard]] std::vector<Case> outgrown_graphs(const Contract& contract, std::uint64_t seed);

// The first calls run on two streams at once. None unless the contract allows that.
[[nodiscard]] std::vector<Case> overlapped_first_calls(const Contract& contract, std::uint64_t seed);

}  // namespace fp4check
