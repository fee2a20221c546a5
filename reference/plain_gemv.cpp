// c[i, n] = round(alpha * sum over j of a[i, j, n] * sfa[i, j / 16, n] * b[j, n] * sfb[j / 16, n]), in integers.
#include <Eigen/Core>

#include <bit>
#include <functional>

#include "reference/gemv.hpp"

namespace fp4check {
namespace {

using Integers = Eigen::Array<std::int64_t, Eigen::Dynamic, 1>;

struct Operand {
  Integers elements;  // value * scale, in units of 2^-10.
  bool nan = false;
};

Operand dequantise_row(const TensorView& values, const TensorView& scales, const Shape& shape, std::int64_t i,
                       std::int64_t n) {
  Operand row{Integers(shape.k)};
  for (std::int64_t j = 0; j < shape.k; ++j) {
    const std::uint8_t pair = values.data[values.layout.offset(i, j / kElementsPerByte, n, shape.row_bytes())];
    const E4m3 scale{scales.data[scales.layout.offset(i, j / kBlockSize, n, shape.blocks())]};
    row.elements[j] = std::int64_t{units(value_at(&pair, j % kElementsPerByte))} * units(scale);
    row.nan = row.nan || is_nan(scale);
  }
  return row;
}

RowTerms multiply(const Operand& a, const Operand& b) {
  const Integers terms = a.elements * b.elements;
  const auto any_bits = static_cast<std::uint64_t>(terms.redux(std::bit_or<std::int64_t>{}));
  return {.sum = terms.sum(),
          .magnitude = terms.abs().sum(),
          .count = static_cast<std::int32_t>((terms != 0).count()),
          .grain = static_cast<std::int8_t>(any_bits == 0 ? 0 : std::countr_zero(any_bits)),
          .nan = a.nan || b.nan};
}

}  // namespace

std::vector<RowTerms> plain_row_terms(const GemvView& inputs) {
  const Shape& shape = inputs.shape;
  require_valid(shape);
  std::vector<RowTerms> rows;
  rows.reserve(shape.outputs());
  for (std::int64_t n = 0; n < shape.l; ++n) {
    const Operand b = dequantise_row(inputs.b, inputs.sfb, shape, 0, n);
    for (std::int64_t i = 0; i < shape.m; ++i) {
      rows.push_back(multiply(dequantise_row(inputs.a, inputs.sfa, shape, i, n), b));
    }
  }
  return rows;
}

std::vector<OutputBits> plain_gemv(const GemvView& inputs) {
  const std::vector<RowTerms> rows = plain_row_terms(inputs);
  std::vector<OutputBits> outputs;
  outputs.reserve(rows.size());
  for (const RowTerms& row : rows) outputs.push_back(output_of(row, inputs.alpha, inputs.output));
  return outputs;
}

}  // namespace fp4check
