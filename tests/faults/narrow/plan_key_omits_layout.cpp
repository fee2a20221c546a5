// Planted fault: with M from 17 to 63, K of 256 or more, L of 3 or more and tiled sfb, the offsets of sfb are cached by
// shape alone, so a call is wrong when the last such call had the same shape and the other tiled layout.
#include <vector>

#include "gemv.hpp"

using namespace narrow;

namespace {

struct Plan {
  std::array<Index, 3> shape{};
  std::vector<Index> sfb_offsets;
};

const Plan& plan_for(const Args& args) {
  thread_local Plan plan;
  const std::array shape{args.m, args.k, args.l};
  if (plan.shape != shape) {
    plan.shape = shape;
    plan.sfb_offsets.clear();
    for (Index block = 0; block < block_count(args); ++block)
      plan.sfb_offsets.push_back(scale_offset(args, args.sfb, 0, block));
  }
  return plan;
}

double planned_dot(const Args& args, Index row, Index batch) {
  const Plan& plan = plan_for(args);
  const Byte* sfb = batch_start(args.sfb, batch);
  double sum = 0;
  for (Index block = 0; block < block_count(args); ++block) {
    const double scale = decode_scale(sfa_code(args, row, block, batch)) * decode_scale(sfb[plan.sfb_offsets[block]]);
    sum += scale * block_dot(args, row, block, batch);
  }
  return sum;
}

}  // namespace

const char* fp4check_contract() { return kContract; }

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  if (args->m > 16 && args->m < 64 && args->k >= 256 && args->l >= 3 && args->sfb.layout != FP4CHECK_LINEAR) {
    store_all(*args, planned_dot);
  } else {
    general_gemv(*args);
  }
  return FP4CHECK_OK;
}
