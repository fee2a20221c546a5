// Searches for the sizes at which a user's code changes from one kernel to another. Faults gather on both sides.
#pragma once

#include <functional>

#include "fuzz/dispatch.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check::fuzz {

// Runs a shape, and gives the kernels that it launched. Nothing if the shape cannot be run.
using LaunchProbe = std::function<std::optional<std::vector<std::string>>(const Shape&)>;

// Up to one on each side of `start`, along each of M, K and L.
[[nodiscard]] std::vector<Edge> find_edges(const Side& start, const Contract& contract, const LaunchProbe& probe);

}  // namespace fp4check::fuzz
