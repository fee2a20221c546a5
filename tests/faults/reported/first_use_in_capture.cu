// Fault: A table for each stream counts as filled after its first use, even if that use was only recorded into a graph.
// Witness: on a new stream, capture a call. Before replaying it, make a plain call there, or capture and replay a
// second graph.
// Report: https://github.com/ROCm/aiter/pull/5393
#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{};
constexpr int kCodes = 256;

struct Table {
  float* scales = nullptr;
  bool filled = false;
};

__global__ void fill(float* scales) { scales[threadIdx.x] = decode_scale(threadIdx.x); }

__global__ void gemv(const Args args, const float* scales) {
  for (Index output = grid_warp(); output < outputs(args); output += grid_warps()) {
    const Rows rows = rows_of(args, output);
    float sum = 0;
    for (Index block = lane(); block < blocks(args); block += kLanes) {
      const float scale = scales[rows.sfa[block]] * scales[rows.sfb[block]];
      sum += scale * block_dot(rows.a + block * kBlockBytes, rows.b + block * kBlockBytes);
    }
    sum = warp_sum(sum);
    if (lane() == 0) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  static std::map<cudaStream_t, Table> tables;
  Table& table = tables[stream];
  if (table.scales == nullptr) table.scales = allocate_lasting<float>(kCodes);
  if (table.scales == nullptr) return false;
  if (!table.filled) {
    fill<<<1, kCodes, 0, stream>>>(table.scales);
    table.filled = kFault || !is_capturing(stream);
  }
  gemv<<<grid_for(outputs(args), kWarps), kThreads, 0, stream>>>(args, table.scales);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
