// The gate: runs a plan on a kernel and gathers what it shows.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "properties/check_result.hpp"

namespace fp4check {

inline constexpr std::uint64_t kDefaultSeed = 1;

// Is told often what the check is doing, in words.
using Progress = std::function<void(const std::string& stage)>;

struct GivenCases {
  std::vector<Case> cases;
  std::string why_none;  // If the contract cannot take the tensor.
};

// A tensor of the user's. Its cases are made when their turn comes.
struct GivenTensor {
  std::string name;
  std::function<GivenCases()> make_cases;
};

// All saved and given cases have to be inside the contract.
struct CheckOptions {
  std::uint64_t seed = kDefaultSeed;
  std::vector<Shape> shapes;  // If any, the only ones to try.
  bool fail_fast = false;
  Progress progress;
  std::vector<Case> saved;         // Run first, each in a new process.
  std::vector<GivenTensor> given;  // Run next.
  bool tries_large_sizes = false;
  std::function<std::vector<Shape>()> compared_shapes;  // For those. May be empty.
  bool is_short = false;                                // A small part of the plan, and nothing outside the contract.
};

[[nodiscard]] CheckResult check(Judge& judge, const CheckOptions& options);

// Runs a saved case once more, in a new process.
[[nodiscard]] CheckResult replay(Judge& judge, const Case& saved);

}  // namespace fp4check
