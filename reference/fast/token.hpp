// One row of b, and its products with rows of a that the SIMD kernels cannot take.
#pragma once

#include <optional>
#include <vector>

#include "reference/fast/operand_row.hpp"
#include "reference/gemv.hpp"

namespace fp4check {

class Token {
 public:
  // Its elements as whole numbers of 2^exponent.
  struct FixedPoint {
    std::vector<std::int64_t> units;
    int exponent = 0, bits = 0;  // Each is below 2^bits.
  };

  explicit Token(const GemvView& inputs);

  void load(std::int64_t token, std::int64_t batch);

  OperandRow& row() { return row_; }
  // Null if that would take over 60 bits, or if an element is not finite.
  const FixedPoint* fixed_point();

  // For any row of a.
  RowTerms terms_with(OperandRow& a);
  // The answer alone, several times faster. Nothing if the two rows' ranges are too wide.
  std::optional<OutputBits> fixed_point_answer(OperandRow& a);

 private:
  void decode();
  void split_into_digits();

  const GemvView& inputs_;
  OperandRow row_;
  // These are made when they are first needed.
  bool is_decoded_ = false, is_finite_ = true, has_fixed_point_ = false;
  std::vector<double> numbers_;
  FixedPoint fixed_point_;
  std::vector<std::vector<IntegerBlock>> digits_;  // Of the fixed point's units, from the lowest on.
};

}  // namespace fp4check
