// A function that returns its result cannot be told an output type, so the type that it picks is found out.
#pragma once

#include <vector>

#include "harness/process/runner.hpp"

namespace fp4check {

// Gives the runner's convention the type for each pair of formats, and returns the contract without the other outputs.
// It calls the kernel unless there is only one, on the first of `shapes` that the contract allows if there is any.
[[nodiscard]] Contract learn_returned_types(Runner& runner, Contract contract, const std::vector<Shape>& shapes = {});

// The first calls that this makes where it is given no shape. It does not judge them, so a check has to.
[[nodiscard]] std::vector<Call> calls_for_returned_types(const Convention& convention, const Contract& contract);

}  // namespace fp4check
