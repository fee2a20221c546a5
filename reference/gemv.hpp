// The right answer. Results are in the order batch, token, row, and depend on no order, thread count or processor.
// A shape that require_valid refuses is an InputError.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "reference/layout.hpp"

namespace fp4check {

// What the terms a * sfa * b * sfb of one output add up to.
struct RowTerms {
  double sum = 0;  // The exact one, rounded to nearest.
  double magnitude =
      0;  // The sum of their absolute values. It is exact up to 2^53 grains, and else off by 2^-33 at most.
  std::int32_t count = 0;  // How many are not zero.
  std::int32_t grain = 0;  // 2^grain is the largest power of two that divides them all; 0 if all are zero.
  OutputBits answer = 0;   // The exact sum times alpha, rounded once.

  // A NaN among the inputs that the output reads, or an infinite b, leaves only the sum and the answer.
  static RowTerms not_finite(double sum, const GemvView& inputs) {
    return {.sum = sum, .answer = round_to_output(sum * inputs.alpha, inputs.output)};
  }
  bool is_finite() const { return std::isfinite(sum); }
  double grains() const { return magnitude * two_to(-grain); }
  // The same terms may give two magnitudes, since those are added in any order.
  friend bool operator==(const RowTerms& x, const RowTerms& y) {
    return (x.sum == y.sum || (std::isnan(x.sum) && std::isnan(y.sum))) &&
           std::abs(x.magnitude - y.magnitude) <= x.magnitude * 0x1p-32 && x.count == y.count && x.grain == y.grain &&
           x.answer == y.answer;
  }
};

// The answer under another alpha or output type. It is rounded twice where the sum has over 53 bits.
[[nodiscard]] inline OutputBits output_of(const RowTerms& row, float alpha, OutputType type) {
  return row.is_finite() ? round_sum_to_output(part_of(row.sum), alpha, type) : round_to_output(row.sum * alpha, type);
}

// The definition, written to be read.
[[nodiscard]] std::vector<OutputBits> plain_gemv(const GemvView& inputs);
[[nodiscard]] std::vector<RowTerms> plain_row_terms(const GemvView& inputs);

// The same bits, with SIMD where the numbers allow and up to `threads` threads. Small problems stay on the calling
// thread.
[[nodiscard]] std::vector<OutputBits> fast_gemv(const GemvView& inputs, int threads = 1);
[[nodiscard]] std::vector<RowTerms> fast_row_terms(const GemvView& inputs, int threads = 1);

}  // namespace fp4check
