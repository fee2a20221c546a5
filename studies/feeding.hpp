// Fits a real problem to what a kernel accepts, changing its answers as little as can be.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"

namespace fp4check {

struct FittedProblem {
  Problem problem;    // Rows and columns of zeros may have been added.
  double factor = 1;  // Its answers times this are the original's.
};

// Nothing where the shape is past the contract's limits. For one batch.
[[nodiscard]] std::optional<FittedProblem> fit_to_contract(const Problem& problem, const Contract& contract);

// What `fit_to_contract` does under this contract; empty if nothing.
[[nodiscard]] std::string describe_feeding(const Contract& contract);

// The calls that judge a kernel on a real problem that `fit_to_contract` has fitted. The problem itself may prove
// nothing in fp16, so others of its shape go with it.
[[nodiscard]] std::vector<Case> judging_cases(Problem problem, const Contract& contract, std::uint64_t seed);

// As an application would lay it out.
[[nodiscard]] Call plain_call(Problem problem, const Contract& contract);

}  // namespace fp4check
