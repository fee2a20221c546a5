// The inner loops for rows in NVFP4, one set for each instruction set. They know nothing of layouts or threads.
#pragma once

#include <cstdint>
#include <vector>

#include <span>

#include "reference/problem.hpp"

namespace fp4check {

// One row with no gaps.
struct PackedRow {
  const std::uint8_t* values;
  const std::uint8_t* scales;
};

// The kernels take at most this many blocks in a step.
inline constexpr std::int64_t kMaxStepBlocks = 8;

// One token, decoded once for all rows, and zero from K to the end of the last step.
struct DecodedVector {
  struct alignas(64) Storage {
    std::int8_t bytes[kMaxStepBlocks * (kNvfp4.block_size + 2 * sizeof(std::int32_t))];
  };

  Shape shape;
  std::vector<Storage> storage;  // In an order that only the kernels that filled it know.
  bool nan = false;

  explicit DecodedVector(const Shape& size) : shape(size), storage(ceil_div(kNvfp4.blocks(size.k), kMaxStepBlocks)) {}
};

// The sums of two NVFP4 rows are whole numbers of 2^-20, the least product of two elements.
inline constexpr int kElementExponent = kE2m1.least_exponent() + kE4m3.least_exponent();

// The fields of RowTerms, in those units.
struct IntegerTerms {
  std::int64_t sum = 0, magnitude = 0;
  std::int32_t count = 0, grain = 0;
  bool nan = false;
};

inline constexpr std::size_t kMaxPlanes = 16;

struct RowKernels {
  std::int64_t target;  // Highway's code for the instruction set.
  void (*decode)(PackedRow b, DecodedVector& decoded);
  IntegerTerms (*sum)(PackedRow a, const DecodedVector& b);  // Fills in `sum` and `nan` alone.
  IntegerTerms (*terms)(PackedRow a, const DecodedVector& b);
  // A plane holds one digit, from -128 to 127, of each of a token's K numbers.
  void (*decode_plane)(std::span<const std::int8_t> digits, DecodedVector& plane);
  // The row's product with each of up to kMaxPlanes planes, in units of 2^kElementExponent. False if it has a NaN.
  bool (*sum_planes)(PackedRow a, std::span<const DecodedVector> planes, std::int64_t* sums);
};

// Those of the best instruction set that this processor has.
[[nodiscard]] RowKernels best_row_kernels();

// Highway's codes for every set that was compiled and can run here, best first.
[[nodiscard]] std::vector<std::int64_t> row_kernel_targets();

}  // namespace fp4check
