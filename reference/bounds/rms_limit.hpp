// Limits on the outputs of a batch together, for ordinary data. docs/judging.md derives them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "reference/bounds/error_bound.hpp"

namespace fp4check {

// The root mean square of (output - centre) / radius over these outputs may not pass 1.
struct RmsLimit {
  struct Entry {
    std::int64_t index = 0;
    double centre = 0, radius = 0;
  };
  Rule rule = Rule::kStatisticalLimit;
  std::vector<Entry> outputs;

  // Passing it then says something of the kernel.
  [[nodiscard]] bool rules_out_zeros() const;

  // If the limit is broken, narrows each allowance to its radius, so that the outputs to blame are refused.
  void enforce(std::span<const OutputBits> got, OutputType type, std::span<Allowance> allowances) const;
};

// For each token: the statistical limit of a 16-bit accumulator where the signs are sealed, and `max_error` where the
// zeros are.
[[nodiscard]] std::vector<RmsLimit> rms_limits_for(const Problem& problem, const Rounding& rounding,
                                                   std::optional<double> max_error, int threads = 1);

}  // namespace fp4check
