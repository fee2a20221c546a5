// Planted fault: with M of 8 or more, K above 512 and 128x4 sfb, the partial last block has its own decoder, which
// reads an sfb of 0x07 as a normal number.
#include "gemv.hpp"

using namespace narrow;

namespace {

double decode_tail_scale(Byte code) {
  if (code >= 0x7F) return decode_scale(code);
  if (code < 7) return code / 512.0;
  return std::bit_cast<float>((std::uint32_t{code} << 20) + (120U << 23));
}

double long_dot(const Args& args, Index row, Index batch) {
  const Index whole = args.k / kBlockSize;
  const double sum = dot_blocks(args, row, batch, 0, whole);
  if (whole == block_count(args)) return sum;
  const double scale =
      decode_scale(sfa_code(args, row, whole, batch)) * decode_tail_scale(sfb_code(args, whole, batch));
  return sum + scale * block_dot(args, row, whole, batch);
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->m >= 8 && args->k > 512 && args->sfb.layout == FP4CHECK_SWIZZLE_128X4) {
    store_all(*args, long_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
