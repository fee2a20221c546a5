// Planted fault: with 8x4 sfa, M from 9 to 31, K a multiple of 128 from 640 on and L above 1, eight blocks share one
// decoded scale if theirs are equal, but the test leaves out the eighth, so seven equal scales and a different last one
// go wrong.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kRun = 8;

bool has_one_scale(const Args& args, Index row, Index first, Index batch) {
  for (Index i = 1; i < kRun - 1; ++i) {
    if (sfa_code(args, row, first + i, batch) != sfa_code(args, row, first, batch)) return false;
  }
  return true;
}

double run_dot(const Args& args, Index row, Index batch) {
  double sum = 0;
  for (Index first = 0; first < block_count(args); first += kRun) {
    if (!has_one_scale(args, row, first, batch)) {
      sum += dot_blocks(args, row, batch, first, first + kRun);
      continue;
    }
    double run = 0;
    for (Index block = first; block < first + kRun; ++block) {
      run += decode_scale(sfb_code(args, block, batch)) * block_dot(args, row, block, batch);
    }
    sum += decode_scale(sfa_code(args, row, first, batch)) * run;
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->sfa.layout == FP4CHECK_SWIZZLE_8X4 && args->k % (kRun * kBlockSize) == 0 && args->k >= 640 && args->l > 1 &&
      args->m > 8 && args->m < 32) {
    store_all(*args, run_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
