// Planted fault: with 128x4 sfa, bf16 outputs, L above 1, M above 256 and K from 65 to 192, the partial last tile of
// rows finds its quarter modulo 3, so when M % 128 is above 96 its last rows take the scales of its first.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kTileRows = 128;

double tiled_dot(const Args& args, Index row, Index batch) {
  const Index tile = row / kTileRows;
  if (tile < args.m / kTileRows) return dot_row(args, row, batch);
  const Index quarter = row % kTileRows / 32 % 3;
  const Byte* sfa =
      batch_start(args.sfa, batch) + tile * ceil_div(block_count(args), 4) * 512 + row % 32 * 16 + quarter * 4;
  double sum = 0;
  for (Index block = 0; block < block_count(args); ++block) {
    const double scale = decode_scale(sfa[block / 4 * 512 + block % 4]) * decode_scale(sfb_code(args, block, batch));
    sum += scale * block_dot(args, row, block, batch);
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->sfa.layout == FP4CHECK_SWIZZLE_128X4 && args->m > 2 * kTileRows && args->k > 64 && args->k <= 192 &&
      args->l > 1 && args->c.type == FP4CHECK_BF16) {
    store_all(*args, tiled_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
