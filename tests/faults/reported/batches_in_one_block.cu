// Fault: The table of batch pointers is filled by one thread block with a thread for each batch.
// Witness: L = 1,025, M = 1, K = 16: the launch fails.
// Report: https://github.com/ggml-org/llama.cpp/pull/16744
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.max_l = 1 << 16};

__global__ void fill_table(const Args args, Rows* table) {
  if (grid_thread() < args.l) table[grid_thread()] = rows_of(args, grid_thread() * args.m);
}

__global__ void gemv(const Args args, const Rows* table) {
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    Rows rows = table[output / args.m];
    rows.a += output % args.m * args.a.row_stride;
    rows.sfa += output % args.m * args.sfa.row_stride;
    const float sum = warp_sum(thread_dot(rows, lane(), blocks(args), kLanes));
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  const Scratch<Rows> table(args.l, stream);
  if (!table) return false;
  const Index threads = kFault ? args.l : kThreads;
  fill_table<<<ceil_div(args.l, threads), threads, 0, stream>>>(args, table.get());
  if (cudaPeekAtLastError() != cudaSuccess) return false;
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args, table.get());
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
