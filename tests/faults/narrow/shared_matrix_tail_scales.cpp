// Planted fault: when a has a batch stride of 0, M is 4 or more, K is 512 or more and L is above 16, the batches after
// the last group of four all take sfb from the first of them, which is wrong when L % 4 is 2 or 3.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kGroup = 4;

void shared_matrix_row(const Args& args, Index row) {
  Index first = 0;
  for (; first + kGroup <= args.l; first += kGroup) {
    for (Index batch = first; batch < first + kGroup; ++batch) store(args, row, batch, dot_row(args, row, batch));
  }
  for (Index batch = first; batch < args.l; ++batch) {
    double sum = 0;
    for (Index block = 0; block < block_count(args); ++block) {
      const double scale = decode_scale(sfa_code(args, row, block, batch)) * decode_scale(sfb_code(args, block, first));
      sum += scale * block_dot(args, row, block, batch);
    }
    store(args, row, batch, sum);
  }
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->a.batch_stride == 0 && args->m >= 4 && args->k >= 512 && args->l > 4 * kGroup) {
    for (Index row = 0; row < args->m; ++row) shared_matrix_row(*args, row);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
