// The right answer. Results are in the order batch, token, row, and depend on no order, thread count or processor.
// A shape that require_valid refuses is an InputError.
#pragma once

#include <cstdint>
#include <vector>

#include "reference/layout.hpp"

namespace fp4check {

// What a row's terms a * sfa * b * sfb add up to, in units of 2^-20. A block under a NaN scale adds nothing.
struct RowTerms {
  std::int64_t sum = 0;
  std::int64_t magnitude = 0;  // The sum of their absolute values.
  std::int32_t count = 0;      // How many are not zero.
  std::int8_t grain = 0;       // 2^grain is the largest power of two that divides them all; 0 if all are zero.
  bool nan = false;            // The row reads a NaN scale.

  // Both as numbers, rounded to fp64.
  double value() const { return static_cast<double>(sum) / (1 << kTermFractionBits); }
  double size() const { return static_cast<double>(magnitude) / (1 << kTermFractionBits); }
  friend bool operator==(const RowTerms&, const RowTerms&) = default;
};

[[nodiscard]] inline OutputBits output_of(const RowTerms& row, float alpha, OutputType type) {
  return row.nan ? quiet_nan(type) : round_sum_to_output(row.sum, alpha, type);
}

// The definition, written to be read.
[[nodiscard]] std::vector<OutputBits> plain_gemv(const GemvView& inputs);
[[nodiscard]] std::vector<RowTerms> plain_row_terms(const GemvView& inputs);

// The same bits, for NVFP4 and one token with SIMD and up to `threads` threads. Small problems stay on the calling
// thread.
[[nodiscard]] std::vector<OutputBits> fast_gemv(const GemvView& inputs, int threads = 1);
[[nodiscard]] std::vector<RowTerms> fast_row_terms(const GemvView& inputs, int threads = 1);

}  // namespace fp4check
