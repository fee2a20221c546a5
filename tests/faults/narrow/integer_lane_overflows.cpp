// Planted fault: with M a multiple of 3 from 9 to 45, K above 256, K % 32 = 16, L of 3 or more and f32 outputs, the odd
// last block is summed in a lane of 12 bits, which wraps when its products total 512 or more in magnitude.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kRowsAtOnce = 3;
constexpr int kLaneBits = 12;

// Blocks are summed in pairs, and the one that is left over in a spare lane.
double paired_dot(const Args& args, Index row, Index batch) {
  const Index last = block_count(args) - 1;
  std::uint32_t lane = 0;
  for (Index i = last * kBlockBytes; i < row_bytes(args); ++i) {
    lane += static_cast<std::uint32_t>(byte_dot(*address(args.a, row, i, batch), *address(args.b, 0, i, batch)));
  }
  const int quarters = static_cast<std::int32_t>(lane << (32 - kLaneBits)) >> (32 - kLaneBits);
  return dot_blocks(args, row, batch, 0, last) + block_scale(args, row, last, batch) * quarters * 0.25;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->m % kRowsAtOnce == 0 && args->m >= 9 && args->m <= 45 && args->k > 256 && args->k % 32 == 16 &&
      args->l >= 3 && args->c.type == FP4CHECK_F32) {
    store_all(*args, paired_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
