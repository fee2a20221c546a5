// c = round(alpha * a * b^T), where each element is its value times its scale. An element has at most 24 significant
// bits and a weight at most 6, so a double holds each product exactly. Only their sum needs more.
#include <Eigen/Core>

#include "reference/exact_sum.hpp"
#include "reference/gemv.hpp"

namespace fp4check {
namespace {

using Row = Eigen::RowVectorXd;

Row decode_row(const Format& format, const TensorView& values, const TensorView& scales, std::int64_t i, std::int64_t k,
               std::int64_t batch) {
  const std::int64_t per_column = std::max<std::int64_t>(1, format.values_per_byte());
  return Row::NullaryExpr(k, [&](std::int64_t j) {
    const std::uint8_t* column = values.data + values.layout.offset(i, j / per_column, batch, format.columns(k));
    const double value = ConstCodeRow(format.value, column).number(j % per_column);
    if (!format.has_scales) return value;
    return value *
           format.scale.decode(scales.data[scales.layout.offset(i, j / format.block_size, batch, format.blocks(k))]);
  });
}

RowTerms add_up(const Row& terms, const GemvView& inputs) {
  if (!terms.allFinite()) return RowTerms::not_finite(terms.sum(), inputs);
  std::vector<Part> parts;
  int grain = 0;
  for (const double term : terms) {
    if (term == 0) continue;
    grain = parts.empty() ? grain_of(term) : std::min(grain, grain_of(term));
    parts.push_back(part_of(term));
  }
  const auto [sum, answer] = add_exactly(parts, inputs.alpha, inputs.output);
  return {sum, terms.cwiseAbs().sum(), static_cast<std::int32_t>(parts.size()), grain, answer};
}

}  // namespace

std::vector<RowTerms> plain_row_terms(const GemvView& inputs) {
  const Shape& shape = inputs.shape;
  require_valid(shape);
  std::vector<RowTerms> outputs(shape.outputs());
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> b(shape.n, shape.k);
  for (std::int64_t batch = 0; batch < shape.l; ++batch) {
    for (std::int64_t token = 0; token < shape.n; ++token)
      b.row(token) = decode_row(*inputs.formats.b, inputs.b, inputs.sfb, token, shape.k, batch);
    for (std::int64_t row = 0; row < shape.m; ++row) {
      const Row a = decode_row(*inputs.formats.a, inputs.a, inputs.sfa, row, shape.k, batch);
      for (std::int64_t token = 0; token < shape.n; ++token)
        outputs[shape.index_of({row, token, batch})] = add_up(a.cwiseProduct(b.row(token)), inputs);
    }
  }
  return outputs;
}

std::vector<OutputBits> plain_gemv(const GemvView& inputs) {
  const std::vector<RowTerms> rows = plain_row_terms(inputs);
  std::vector<OutputBits> outputs(rows.size());
  std::ranges::transform(rows, outputs.begin(), &RowTerms::answer);
  return outputs;
}

}  // namespace fp4check
