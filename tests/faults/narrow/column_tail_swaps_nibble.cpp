// Planted fault: when a is column-major, L is 3 or more, M is above 32 and K is odd and above 512, the rows after the
// last group of 32 take their last element from the padding nibble.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kGroup = 32;

double leftover_row_dot(const Args& args, Index row, Index batch) {
  double sum = 0;
  for (Index i = 0; i < args.k / 2; ++i) {
    sum += block_scale(args, row, i / kBlockBytes, batch) *
           byte_dot(*address(args.a, row, i, batch), *address(args.b, 0, i, batch)) * 0.25;
  }
  if (args.k % 2 != 0) {
    const Index last = args.k - 1;
    const double product =
        decode_value(*address(args.a, row, last / 2, batch) >> 4) * decode_value(value_code(args.b, 0, last, batch));
    sum += block_scale(args, row, last / kBlockSize, batch) * product;
  }
  return sum;
}

void column_major_batch(const Args& args, Index batch) {
  Index first = 0;
  for (; first + kGroup <= args.m; first += kGroup) {
    std::array<double, kGroup> sums{};
    for (Index block = 0; block < block_count(args); ++block) {
      for (Index i = 0; i < kGroup; ++i) sums[i] += dot_blocks(args, first + i, batch, block, block + 1);
    }
    for (Index i = 0; i < kGroup; ++i) store(args, first + i, batch, sums[i]);
  }
  for (Index row = first; row < args.m; ++row) store(args, row, batch, leftover_row_dot(args, row, batch));
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->a.row_stride == 1 && args->m > kGroup && args->k > 512 && args->l >= 3) {
    for (Index batch = 0; batch < args->l; ++batch) column_major_batch(*args, batch);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
