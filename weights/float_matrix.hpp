// Reads a stored matrix of floats as fp32, whatever its type, order and byte order.
#pragma once

#include <cstdint>
#include <span>

#include "weights/model_files.hpp"

namespace fp4check {

// F16, BF16, F32 or F64.
[[nodiscard]] bool holds_floats(const StoredTensor& tensor);

class FloatMatrix {
 public:
  // The last two axes of a tensor that holds floats and is not empty; axes that it lacks have length 1. `index` counts
  // through the other axes, the last of them fastest.
  explicit FloatMatrix(const ModelTensor& tensor, std::int64_t index = 0);

  [[nodiscard]] FloatMatrix transposed() const;

  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }

  // From the first element to the last.
  [[nodiscard]] std::span<const std::uint8_t> bytes() const;

  // Fills `elements` with as many whole rows as it holds, from row `first` on.
  void read(std::int64_t first, std::span<float> elements) const;

 private:
  template <typename Bits, typename Convert>
  void read_as(std::int64_t first, std::span<float> elements, Convert convert) const;

  std::shared_ptr<const ModelFile> file_;
  const std::uint8_t* data_;
  std::int64_t element_bytes_;
  bool bfloat_;
  std::int64_t rows_ = 1, columns_ = 1;
  std::int64_t row_stride_ = 0, column_stride_ = 0;  // In bytes.
};

}  // namespace fp4check
