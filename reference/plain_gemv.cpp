// c = round(alpha * a * b^T), where each element is its value times its scale, in integers.
#include <Eigen/Core>

#include <bit>
#include <functional>

#include <stdexcept>
#include "reference/gemv.hpp"

namespace fp4check {
namespace {

using Integers = Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Some rows of one batch of an operand.
struct Decoded {
  Integers elements;  // In units of 2^-10, so that a product is in those of RowTerms.
  Eigen::Array<bool, Eigen::Dynamic, 1> has_nan;
};

Decoded decode_rows(const Format& format, const TensorView& values, const TensorView& scales, std::int64_t first,
                    std::int64_t rows, std::int64_t k, std::int64_t batch) {
  const int spare_bits = kTermFractionBits / 2 - format.fraction_bits();
  if (spare_bits < 0) throw std::invalid_argument("sums of " + std::string(format.name) + " do not fit 64 bits");
  const std::int64_t per_byte = format.values_per_byte();
  Decoded decoded{Integers(rows, k), Eigen::Array<bool, Eigen::Dynamic, 1>::Zero(rows)};
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < k; ++j) {
      const std::uint8_t* byte =
          values.data + values.layout.offset(first + i, j / per_byte, batch, format.row_bytes(k));
      const Code value = ConstCodeRow(format.value, byte)[j % per_byte];
      const Code scale = scales.data[scales.layout.offset(first + i, j / format.block_size, batch, format.blocks(k))];
      decoded.elements(i, j) = std::int64_t{format.value.units(value)} * format.scale.units(scale) << spare_bits;
      decoded.has_nan(i) |= format.value.is_nan(value) || format.scale.is_nan(scale);
    }
  }
  return decoded;
}

// One for each row of a and row of b, at outputs[token * m + row].
void multiply(const Decoded& a, const Decoded& b, std::int64_t m, RowTerms* outputs) {
  const auto non_zeros = [](const Integers& matrix) -> Integers { return (matrix.array() != 0).cast<std::int64_t>(); };
  const Integers sums = a.elements.lazyProduct(b.elements.transpose());
  const Integers magnitudes = a.elements.cwiseAbs().lazyProduct(b.elements.cwiseAbs().transpose());
  const Integers counts = non_zeros(a.elements).lazyProduct(non_zeros(b.elements).transpose());
  for (Eigen::Index token = 0; token < sums.cols(); ++token) {
    for (Eigen::Index i = 0; i < sums.rows(); ++i) {
      const std::uint64_t any_bits =
          a.elements.row(i).cwiseProduct(b.elements.row(token)).redux(std::bit_or<std::int64_t>{});
      outputs[token * m + i] = {.sum = sums(i, token),
                                .magnitude = magnitudes(i, token),
                                .count = static_cast<std::int32_t>(counts(i, token)),
                                .grain = static_cast<std::int8_t>(any_bits == 0 ? 0 : std::countr_zero(any_bits)),
                                .nan = a.has_nan(i) || b.has_nan(token)};
    }
  }
}

}  // namespace

std::vector<RowTerms> plain_row_terms(const GemvView& inputs) {
  constexpr std::int64_t kBandElements = 1 << 16;  // Decoded, all of a would take 16 times its memory.
  const Shape& shape = inputs.shape;
  require_valid(shape);
  std::vector<RowTerms> rows(shape.outputs());
  const std::int64_t band = ceil_div(kBandElements, shape.k);
  for (std::int64_t batch = 0; batch < shape.l; ++batch) {
    const Decoded b = decode_rows(*inputs.formats.b, inputs.b, inputs.sfb, 0, shape.n, shape.k, batch);
    for (std::int64_t first = 0; first < shape.m; first += band) {
      const Decoded a =
          decode_rows(*inputs.formats.a, inputs.a, inputs.sfa, first, std::min(band, shape.m - first), shape.k, batch);
      multiply(a, b, shape.m, &rows[batch * shape.n * shape.m + first]);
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
