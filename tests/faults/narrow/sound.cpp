// A sound kernel with several paths: the control for the faulty kernels beside it.
#include <vector>

#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kSlices = 6;
constexpr Index kRowsAtOnce = 4;

double split_dot(const Args& args, Index row, Index batch) {
  const Index blocks = block_count(args);
  const Index each = ceil_div(blocks, kSlices);
  double sum = 0;
  for (Index first = 0; first < blocks; first += each)
    sum += dot_blocks(args, row, batch, first, std::min(first + each, blocks));
  return sum;
}

// Rows lie side by side in memory, so they are the inner loop.
void column_major_gemv(const Args& args) {
  std::vector<double> sums;
  for (Index batch = 0; batch < args.l; ++batch) {
    sums.assign(args.m, 0);
    for (Index block = 0; block < block_count(args); ++block) {
      for (Index row = 0; row < args.m; ++row) sums[row] += dot_blocks(args, row, batch, block, block + 1);
    }
    for (Index row = 0; row < args.m; ++row) store(args, row, batch, sums[row]);
  }
}

void packed_rows(const Args& args, Index first, Index count, Index batch) {
  const Index whole = args.k / kBlockSize;
  std::array<double, kRowsAtOnce> sums{};
  for (Index block = 0; block < whole; ++block) {
    const Byte* b = address(args.b, 0, block * kBlockBytes, batch);
    for (Index i = 0; i < count; ++i) {
      sums[i] += block_scale(args, first + i, block, batch) *
                 packed_dot(address(args.a, first + i, block * kBlockBytes, batch), b);
    }
  }
  for (Index i = 0; i < count; ++i)
    store(args, first + i, batch, sums[i] + dot_blocks(args, first + i, batch, whole, block_count(args)));
}

void packed_gemv(const Args& args) {
  for (Index batch = 0; batch < args.l; ++batch) {
    for (Index row = 0; row < args.m; row += kRowsAtOnce)
      packed_rows(args, row, std::min(kRowsAtOnce, args.m - row), batch);
  }
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->m <= 4 && args->k >= 2048) {
    store_all(*args, split_dot);
  } else if (args->a.row_stride == 1 && args->m >= 16) {
    column_major_gemv(*args);
  } else if (has_packed_rows(*args)) {
    packed_gemv(*args);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
