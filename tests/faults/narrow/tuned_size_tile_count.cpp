// Planted fault: the path for K = 2,880 with 8x4 sfa has 46 tiles across where there are 45, so rows from 8 on take the
// wrong scales.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kTunedK = 2880;
constexpr Index kTunedBlocks = kTunedK / kBlockSize;
constexpr Index kTilesAcross = kTunedBlocks / 4 + 1;

double tuned_dot(const Args& args, Index row, Index batch) {
  const Byte* sfa = batch_start(args.sfa, batch) + row / 8 * kTilesAcross * 32 + row % 8 * 4;
  double sum = 0;
  for (Index block = 0; block < kTunedBlocks; ++block) {
    const double scale = decode_scale(sfa[block / 4 * 32 + block % 4]) * decode_scale(sfb_code(args, block, batch));
    sum += scale * block_dot(args, row, block, batch);
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->k == kTunedK && args->sfa.layout == FP4CHECK_SWIZZLE_8X4) {
    store_all(*args, tuned_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
