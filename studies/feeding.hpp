// Fits a real problem to what a kernel accepts, changing its answers as little as can be.
#pragma once

#include <string>
#include <vector>

#include "harness/call.hpp"
#include "harness/contract/contract.hpp"
#include "studies/samples.hpp"

namespace fp4check {

struct FittedProblem {
  Problem problem;               // Rows, columns and tokens of zeros may have been added.
  double factor = 1;             // Its answers times this are the original's,
  std::int64_t requantised = 0;  // but for so many blocks, whose scales the contract does not have.
  std::string why_none;          // If the contract cannot take it.
};

// For one batch, in one of the contract's pairs.
[[nodiscard]] FittedProblem fit_to_contract(Problem problem, const Contract& contract);

// Why no pair of the contract can take the setting, as far as its shape and format tell; empty if one may.
[[nodiscard]] std::string why_not_taken(const Setting& setting, const Contract& contract);

// So many tokens, in as few calls as the contract allows.
[[nodiscard]] std::vector<TokenRange> token_ranges(std::int64_t tokens, const Contract& contract);

// What `fit_to_contract` does under this contract, given how many blocks it has requantised; empty if nothing.
[[nodiscard]] std::string describe_feeding(const Contract& contract, std::int64_t requantised);

// As an application would lay it out.
[[nodiscard]] Call plain_call(Problem problem, const Contract& contract);

}  // namespace fp4check
