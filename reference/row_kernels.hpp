// The inner loops of NVFP4's fast path, one set for each instruction set. They know nothing of layouts or threads.
#pragma once

#include <cstdint>
#include <vector>

#include "reference/gemv.hpp"

namespace fp4check {

// One row with no gaps.
struct PackedRow {
  const std::uint8_t* values;
  const std::uint8_t* scales;
};

// The kernels take at most this many blocks in a step.
inline constexpr std::int64_t kMaxStepBlocks = 8;

// The vector b of one batch, decoded once for all its rows, and zero from K to the end of the last step.
struct DecodedVector {
  struct alignas(64) Storage {
    std::int8_t bytes[kMaxStepBlocks * (kNvfp4.block_size + 2 * sizeof(std::int32_t))];
  };

  Shape shape;
  std::vector<Storage> storage;  // In an order that only the kernels that filled it know.
  bool nan = false;

  explicit DecodedVector(const Shape& size) : shape(size), storage(ceil_div(kNvfp4.blocks(size.k), kMaxStepBlocks)) {}
};

struct RowKernels {
  std::int64_t target;  // Highway's code for the instruction set.
  void (*decode)(PackedRow b, DecodedVector& decoded);
  RowTerms (*sum)(PackedRow a, const DecodedVector& b);  // Fills in `sum` and `nan` alone.
  RowTerms (*terms)(PackedRow a, const DecodedVector& b);
};

// Those of the best instruction set that this processor has.
[[nodiscard]] RowKernels best_row_kernels();

// Highway's codes for every set that was compiled and can run here, best first.
[[nodiscard]] std::vector<std::int64_t> row_kernel_targets();

}  // namespace fp4check
