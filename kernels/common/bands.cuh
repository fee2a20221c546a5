// Cuts every batch into bands of rows, and numbers them all in one sequence, so that no grid limit bounds M or L.
#pragma once

#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>

#include "formats.hpp"
#include "store.cuh"

namespace fp4check::kernels {

struct Band {
  std::int64_t batch, first_row;
  int rows;  // The last band of a batch may be short.

  // An index past the end gives the last row, which is safe to read; `store` drops its result.
  __device__ std::int64_t row(int index) const { return first_row + min(index, rows - 1); }

  __device__ void store(const fp4check_gemv_args& args, int index, float sum) const {
    if (index < rows) store_output(args.c, first_row + index, batch, sum * args.alpha);
  }
};

class Bands {
 public:
  Bands(const fp4check_gemv_args& args, int height)
      : m_(args.m), per_batch_(ceil_div(args.m, height)), count_(per_batch_ * args.l), height_(height) {}

  __device__ std::int64_t count() const { return count_; }

  // A thread block for each band, up to a limit. Kernels step through the bands by the size of their grid.
  unsigned grid(int most = 1 << 16) const { return static_cast<unsigned>(std::min<std::int64_t>(count_, most)); }

  __device__ Band operator[](std::int64_t index) const {
    const std::int64_t batch = index / per_batch_;
    const std::int64_t first_row = (index - batch * per_batch_) * height_;
    return {batch, first_row, m_ - first_row < height_ ? static_cast<int>(m_ - first_row) : height_};
  }

 private:
  std::int64_t m_, per_batch_, count_;
  int height_;
};

}  // namespace fp4check::kernels
