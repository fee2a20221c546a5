// Planted fault: with contiguous bf16 outputs, M above 48, K above 256 and L of 3 or more, the store of a tail of two
// rows does not advance, so when M % 8 is 3 or 7 the last output is unwritten.
#include "gemv.hpp"

using namespace narrow;

namespace {

template <Index kCount>
void store_rows(const Args& args, Index first, Index batch) {
  std::array<std::uint16_t, kCount> packed{};
  for (Index i = 0; i < kCount; ++i) packed[i] = round_to_bf16(apply_alpha(args, dot_row(args, first + i, batch)));
  std::memcpy(address(args.c, first, 0, batch), packed.data(), sizeof packed);
}

void wide_store_gemv(const Args& args) {
  for (Index batch = 0; batch < args.l; ++batch) {
    Index row = 0;
    for (; row + 8 <= args.m; row += 8) store_rows<8>(args, row, batch);
    if ((args.m & 4) != 0) {
      store_rows<4>(args, row, batch);
      row += 4;
    }
    if ((args.m & 2) != 0) store_rows<2>(args, row, batch);
    if ((args.m & 1) != 0) store_rows<1>(args, row, batch);
  }
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->c.type == FP4CHECK_BF16 && args->c.row_stride == 2 && args->m > 48 && args->k > 256 && args->l >= 3) {
    wide_store_gemv(*args);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
