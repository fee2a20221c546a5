// Planted fault: when the batches of c are adjacent 16-bit outputs and L is above 8, a last group of seven (L % 8 = 7)
// is stored as eight, so with M above 1 a zero is written after each row's outputs, outside c at the last row.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kGroup = 8;

void interleaved_row(const Args& args, Index row) {
  for (Index first = 0; first < args.l; first += kGroup) {
    const Index count = std::min(kGroup, args.l - first);
    std::array<Byte, 2 * kGroup> packed{};
    for (Index i = 0; i < count; ++i)
      write_output(args, &packed[2 * i], apply_alpha(args, dot_row(args, row, first + i)));
    Byte* output = address(args.c, row, 0, first);
    if (count >= kGroup - 1) {
      std::memcpy(output, packed.data(), sizeof packed);
    } else {
      std::memcpy(output, packed.data(), 2 * count);
    }
  }
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (output_bytes(*args) == 2 && args->c.batch_stride == 2 && args->l > kGroup && args->m > 1) {
    for (Index row = 0; row < args->m; ++row) interleaved_row(*args, row);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
