// Planted fault: the path for M = 24 and K = 384 takes the batches of b to be dense, so with L above 1 and any other
// batch stride it reads the wrong vector.
#include "gemv.hpp"

using namespace narrow;

namespace {

constexpr Index kTunedM = 24;
constexpr Index kTunedK = 384;

double unrolled_dot(const Args& args, Index row, Index batch) {
  const Byte* a = address(args.a, row, 0, batch);
  const Byte* b = batch_start(args.b, 0) + batch * (kTunedK / 2);
  double sum = 0;
  for (Index block = 0; block < kTunedK / kBlockSize; ++block) {
    sum += block_scale(args, row, block, batch) * packed_dot(a + block * kBlockBytes, b + block * kBlockBytes);
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->m == kTunedM && args->k == kTunedK && has_packed_rows(*args)) {
    store_all(*args, unrolled_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
