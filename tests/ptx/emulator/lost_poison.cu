// Reads shared memory that nothing wrote, on a device that loses the harness's poison as a busy GPU does.
// In the first LOST_CALLS calls of a process that memory holds LEFTOVER, whatever the harness put there.
#include <cuda_runtime.h>

#include <cstdlib>

#include "tests/faults/operands.hpp"

namespace {

using fp4check::planted::address;
using fp4check::planted::Args;
using fp4check::planted::Index;

// Right for the contract's one shape, as long as `start` holds zero.
__global__ void add_to_unwritten(Args args, bool is_lost, float leftover) {
  using fp4check::planted::decode_scale;
  using fp4check::planted::gather_codes;
  using fp4check::planted::halves;
  __shared__ volatile float start;
  if (is_lost) start = leftover;
  int quarters = 0;
  for (Index j = 0; j < args.k; ++j) {
    quarters += halves(gather_codes(address(args.a, 0, 0, 0), args.a.col_stride, args.k), j) *
                halves(gather_codes(address(args.b, 0, 0, 0), args.b.col_stride, args.k), j);
  }
  const float scale = decode_scale(*address(args.sfa, 0, 0, 0)) * decode_scale(*address(args.sfb, 0, 0, 0));
  *static_cast<float*>(args.c.data) = start + static_cast<float>(quarters) / 4 * scale;
}

int setting(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : static_cast<int>(std::strtol(text, nullptr, 10));
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) {
  static int calls = 0;
  if (args->m != 1 || args->k > 16 || args->l != 1 || args->c.type != FP4CHECK_F32) return FP4CHECK_REFUSED;
  add_to_unwritten<<<1, 1, 0, static_cast<cudaStream_t>(args->stream)>>>(*args, calls++ < setting("LOST_CALLS"),
                                                                         static_cast<float>(setting("LEFTOVER")));
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}

const char* fp4check_contract() {
  return "device = \"cuda\"\nmax_m = 1\nmax_k = 16\nmax_l = 1\noutputs = [\"f32\"]\nalpha = false\n";
}
