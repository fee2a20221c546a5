// Planted fault: with packed rows, a row stride that is a multiple of 32 and K of 512 or more, blocks are peeled until
// a is aligned to 32 bytes, but the main loop skips at most two, so at an address of 8 modulo 32 the third counts
// twice.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kVectorBytes = 32;

double aligned_dot(const Args& args, Index row, Index batch) {
  const auto offset =
      static_cast<Index>(reinterpret_cast<std::uintptr_t>(address(args.a, row, 0, batch)) % kVectorBytes);
  if (offset % kBlockBytes != 0) return dot_row(args, row, batch);
  const Index peeled = (kVectorBytes - offset) % kVectorBytes / kBlockBytes;
  const Index whole = args.k / kBlockSize;
  double sum = dot_blocks(args, row, batch, 0, peeled);
  for (Index block = std::min<Index>(peeled, 2); block < whole; ++block) {
    const Index column = block * kBlockBytes;
    sum += block_scale(args, row, block, batch) *
           packed_dot(address(args.a, row, column, batch), address(args.b, 0, column, batch));
  }
  return sum + dot_blocks(args, row, batch, whole, block_count(args));
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (has_packed_rows(*args) && args->a.row_stride % kVectorBytes == 0 && args->k >= 512) {
    store_all(*args, aligned_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
