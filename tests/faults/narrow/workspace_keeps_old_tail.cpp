// Planted fault: with 128x4 sfb, M of 32 or more, L = 2 and K from 129 to 1,024, b is decoded into a workspace that is
// cleared only when its number of 64-element tiles changes, so an odd K after a longer K in the same tile multiplies
// a's padding nibble by a stale value.
#include <vector>

#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kTile = 64;

// The scaled vector, padded with zeros so that whole bytes of a can be used.
const std::vector<double>& decode_vector(const Args& args, Index batch) {
  thread_local std::vector<double> workspace;
  const auto size = static_cast<std::size_t>(ceil_div(args.k, kTile) * kTile);
  if (workspace.size() != size) workspace.assign(size, 0);
  for (Index j = 0; j < args.k; ++j) {
    workspace[j] = decode_value(value_code(args.b, 0, j, batch)) * decode_scale(sfb_code(args, j / kBlockSize, batch));
  }
  return workspace;
}

void decoded_vector_gemv(const Args& args) {
  for (Index batch = 0; batch < args.l; ++batch) {
    const std::vector<double>& b = decode_vector(args, batch);
    for (Index row = 0; row < args.m; ++row) {
      double sum = 0;
      for (Index i = 0; i < row_bytes(args); ++i) {
        const Byte pair = *address(args.a, row, i, batch);
        const double products = decode_value(pair & 15) * b[2 * i] + decode_value(pair >> 4) * b[2 * i + 1];
        sum += decode_scale(sfa_code(args, row, i / kBlockBytes, batch)) * products;
      }
      store(args, row, batch, sum);
    }
  }
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->sfb.layout == FP4CHECK_SWIZZLE_128X4 && args->m >= 32 && args->l == 2 && args->k > 128 && args->k <= 1024) {
    decoded_vector_gemv(*args);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
