// Planted fault: with packed rows, 8x4 sfa, L = 1, M a multiple of 6 and K above 256, a last block of seven bytes (K %
// 16 is 13 or 14) is loaded from a as eight, one byte past the end. The values are right.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kRowsAtOnce = 6;

// Loads in pieces of eight, four, two and one bytes.
std::uint64_t load_tail(const Byte* source, Index bytes) {
  std::uint64_t word = 0;
  if (bytes >= 7) {
    std::memcpy(&word, source, sizeof word);
    return word;
  }
  Index done = 0;
  for (const Index piece : {4, 2, 1}) {
    if ((bytes & piece) == 0) continue;
    std::memcpy(reinterpret_cast<Byte*>(&word) + done, source + done, piece);
    done += piece;
  }
  return word;
}

double word_dot(const Args& args, Index row, Index batch) {
  const Index whole = args.k / kBlockSize;
  const Index left = args.k % kBlockSize;
  const double sum = dot_blocks(args, row, batch, 0, whole);
  if (left == 0) return sum;
  const std::uint64_t word = load_tail(address(args.a, row, whole * kBlockBytes, batch), ceil_div(left, 2));
  double tail = 0;
  for (Index i = 0; i < left; ++i) {
    tail += decode_value(static_cast<int>(word >> (4 * i) & 15)) *
            decode_value(value_code(args.b, 0, whole * kBlockSize + i, batch));
  }
  return sum + block_scale(args, row, whole, batch) * tail;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (has_packed_rows(*args) && args->sfa.layout == FP4CHECK_SWIZZLE_8X4 && args->l == 1 &&
      args->m % kRowsAtOnce == 0 && args->k > 256) {
    store_all(*args, word_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
