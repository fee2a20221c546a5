// Gathers a kernel's errors over any number of calls.
#pragma once

#include <span>
#include <vector>

#include "reference/gemv.hpp"
#include "studies/study.hpp"

namespace fp4check {

// What one call gave, and what it should have.
struct Measured {
  std::span<const RowTerms> rows;
  std::span<const Allowance> allowances;
  float alpha = 1;
  OutputType output = OutputType::kF16;
  std::span<const OutputBits> outputs;
  std::span<const OutputBits> fp32_outputs;  // Of the same call with that output type, if it has one.
  std::span<const double> unquantised;       // May be empty.
  double factor = 1;                         // From these answers to those.
  std::int64_t requantised_blocks = 0;
};

class ErrorTally {
 public:
  void add(const Measured& call);
  void merge(const ErrorTally& other);
  [[nodiscard]] Errors errors() const;

 private:
  Errors counts_;  // With sums in place of its means and shares.
  std::vector<float> ulps_, bounds_;
  double weight_ = 0, quantised_weight_ = 0;  // Outputs behind the split's sums of squares.
};

// The spacing of `type` at `value`.
[[nodiscard]] double ulp_at(double value, OutputType type);

}  // namespace fp4check
