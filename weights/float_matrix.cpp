#include "weights/float_matrix.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <utility>
#include <vector>

#include "reference/formats/outputs.hpp"

namespace fp4check {
namespace {

// 0 for a type that is not read.
int float_bytes(std::string_view dtype) {
  if (dtype == "F16" || dtype == "BF16") return 2;
  if (dtype == "F32") return 4;
  return dtype == "F64" ? 8 : 0;
}

const std::vector<float>& half_table() {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (OutputBits bits = 0; bits < values.size(); ++bits) {
      values[bits] = static_cast<float>(decode(bits, OutputType::kF16));
    }
    return values;
  }();
  return table;
}

// A tensor in a file need not be aligned.
template <typename Bits>
Bits load(const std::uint8_t* place, bool swapped) {
  Bits bits;
  std::memcpy(&bits, place, sizeof(bits));
  return swapped ? static_cast<Bits>(__builtin_bswap64(bits) >> (64 - 8 * sizeof(bits))) : bits;
}

}  // namespace

bool holds_floats(const StoredTensor& tensor) { return float_bytes(tensor.dtype) != 0; }

FloatMatrix::FloatMatrix(const ModelTensor& tensor, std::int64_t index)
    : file_(tensor.file),
      data_(tensor.bytes.data()),
      element_bytes_(float_bytes(tensor.dtype)),
      bfloat_(tensor.dtype == "BF16") {
  const std::int64_t rank = std::ssize(tensor.shape);
  std::int64_t inner = element_bytes_;  // The bytes that the axes after this one span in C order.
  for (std::int64_t axis = rank - 1; axis >= 0; --axis) {
    const std::int64_t extent = tensor.shape[axis];
    const std::int64_t stride =
        file_->fortran_order ? std::ssize(tensor.bytes) / inner / extent * element_bytes_ : inner;
    inner *= extent;
    if (axis == rank - 1) {
      columns_ = extent, column_stride_ = stride;
    } else if (axis == rank - 2) {
      rows_ = extent, row_stride_ = stride;
    } else {
      data_ += index % extent * stride;
      index /= extent;
    }
  }
}

FloatMatrix FloatMatrix::transposed() const {
  FloatMatrix result = *this;
  std::swap(result.rows_, result.columns_);
  std::swap(result.row_stride_, result.column_stride_);
  return result;
}

std::span<const std::uint8_t> FloatMatrix::bytes() const {
  return {data_, data_ + (rows_ - 1) * row_stride_ + (columns_ - 1) * column_stride_ + element_bytes_};
}

template <typename Bits, typename Convert>
void FloatMatrix::read_as(std::int64_t first, std::span<float> elements, Convert convert) const {
  const bool swapped = file_->big_endian != (std::endian::native == std::endian::big);
  const std::int64_t count = std::ssize(elements) / columns_;
  // A matrix that is stored by columns is read in narrow strips, so that a cache line is used up before it is evicted.
  const std::int64_t width = row_stride_ < column_stride_ && count > 1 ? 8 : columns_;
  for (std::int64_t start = 0; start < columns_; start += width) {
    const std::int64_t end = std::min(start + width, columns_);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::uint8_t* row = data_ + (first + i) * row_stride_;
      float* out = elements.data() + i * columns_;
      for (std::int64_t j = start; j < end; ++j) out[j] = convert(load<Bits>(row + j * column_stride_, swapped));
    }
  }
}

void FloatMatrix::read(std::int64_t first, std::span<float> elements) const {
  if (first < 0 || std::ssize(elements) % columns_ != 0 || std::ssize(elements) / columns_ > rows_ - first) {
    throw std::out_of_range("rows that a stored matrix does not have were asked for");
  }
  if (element_bytes_ == 8) {
    read_as<std::uint64_t>(first, elements, [](auto bits) { return static_cast<float>(std::bit_cast<double>(bits)); });
  } else if (element_bytes_ == 4) {
    read_as<std::uint32_t>(first, elements, [](auto bits) { return std::bit_cast<float>(bits); });
  } else if (bfloat_) {
    read_as<std::uint16_t>(first, elements, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  } else {
    read_as<std::uint16_t>(first, elements, [table = half_table().data()](auto bits) { return table[bits]; });
  }
}

}  // namespace fp4check
