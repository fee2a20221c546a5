// Fault: The token's scales are copied into a fresh buffer that is padded to whole tiles, and the unwritten padding is
// multiplied by zero.
// Witness: K not a multiple of 64, such as K = 80, when the padding holds 0x7F or 0xFF: every output is NaN.
// Report: https://github.com/vllm-project/vllm/issues/45741
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_l = 256};
constexpr int kTileScales = 4;

__global__ void repack(const Args args, std::uint8_t* scales, Index padded) {
  for (Index i = grid_thread(); i < args.l * blocks(args); i += grid_threads()) {
    const Index batch = i / blocks(args);
    const Index block = i % blocks(args);
    scales[batch * padded + block] = row_of(args.sfb, 0, batch)[block];
  }
}

__global__ void gemv(const Args args, const std::uint8_t* scales, Index padded) {
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const Rows rows = rows_of(args, output);
    float sum = 0;
    for (Index block = lane(); block < padded; block += kLanes) {
      float dot = 0;
      if (block < blocks(args)) {
        dot = decode_scale(rows.sfa[block]) * block_dot(rows.a + block * kBlockBytes, rows.b + block * kBlockBytes);
      }
      sum += decode_scale(scales[output / args.m * padded + block]) * dot;
    }
    sum = warp_sum(sum);
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const Index padded = ceil_div(blocks(args), kTileScales) * kTileScales;
  const Scratch<std::uint8_t> scales(args.l * padded, stream);
  if (!scales) return false;
  if (!kFault) scales.zero();
  repack<<<grid_for(args.l * blocks(args), kThreads), kThreads, 0, stream>>>(args, scales.get(), padded);
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args, scales.get(), padded);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
