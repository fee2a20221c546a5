// The gate: runs a plan on a kernel and gathers what it shows.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "properties/check_result.hpp"

namespace fp4check {

inline constexpr std::uint64_t kDefaultSeed = 1;

// `done` of `total` recipes have run.
using Progress = std::function<void(std::size_t done, std::size_t total, std::size_t findings)>;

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
};

[[nodiscard]] CheckResult check(Judge& judge, const CheckOptions& options);

// Runs a saved case once more, in a new process.
[[nodiscard]] CheckResult replay(Judge& judge, const Case& saved);

}  // namespace fp4check
