// One row of an operand in any layout, in the forms that the fast paths take.
#pragma once

#include <optional>
#include <vector>

#include "reference/fast/block_kernels.hpp"
#include "reference/fast/row_kernels.hpp"
#include "reference/layout.hpp"

namespace fp4check {

// Gives the rows of one tensor as consecutive bytes: in place where they are, else gathered.
class RowGatherer {
 public:
  RowGatherer(const TensorView& tensor, std::int64_t columns, std::int64_t column_bytes);
  // Valid until the next call.
  const std::uint8_t* row(std::int64_t i, std::int64_t batch);

 private:
  TensorView tensor_;
  std::int64_t columns_, column_bytes_;
  std::vector<std::uint8_t> scratch_;
};

// A row in NVFP4 whose every element is to be multiplied by 2^exponent.
struct ShiftedRow {
  PackedRow row;
  int exponent = 0;
};

// Some elements of a row, each its value times its scale.
struct Elements {
  std::span<const std::int32_t> columns;
  std::span<const double> numbers;
};

// What it returns is valid until the next `load`.
class OperandRow {
 public:
  OperandRow(const Format& format, const TensorView& values, const TensorView& scales, std::int64_t k);

  void load(std::int64_t i, std::int64_t batch);

  // Any E2M1 row whose scales lie within E4M3's range of each other can be written so.
  std::optional<ShiftedRow> as_nvfp4();
  // Null for another format.
  const IntegerRow* as_mxfp8();
  // A NaN is among them, even where only its scale makes it one.
  const Elements& non_zeros();

 private:
  const Format& format_;
  std::int64_t k_;
  RowGatherer values_, scales_;
  PackedRow bytes_{};
  std::vector<std::uint16_t> nvfp4_scales_;  // Each MXFP4 scale is there twice.
  IntegerRow integers_;
  std::vector<std::int32_t> columns_;
  std::vector<double> numbers_;
  Elements non_zeros_;
  bool has_integers_ = false, has_non_zeros_ = false;
};

}  // namespace fp4check
