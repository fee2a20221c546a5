// Planted fault: with M from 5 to 8, L of 3 or more and K of 3,072 or more, twelve slices are sized from the whole
// blocks alone, so when K % 192 is 1 to 15 the partial block is dropped.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kSlices = 12;

double split_dot(const Args& args, Index row, Index batch) {
  const Index each = ceil_div(args.k / kBlockSize, kSlices);
  double sum = 0;
  for (Index slice = 0; slice < kSlices; ++slice) {
    sum += dot_blocks(args, row, batch, slice * each, std::min((slice + 1) * each, block_count(args)));
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->m > 4 && args->m <= 8 && args->k >= 3072 && args->l >= 3) {
    store_all(*args, split_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
