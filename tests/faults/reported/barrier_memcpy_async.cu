// Sound: A block copies tiles of the token with cuda::memcpy_async and waits for them on a cuda::barrier.
// The same barrier, in its next phase, keeps the next copy from overtaking the readers.
#include <cooperative_groups.h>
#include <cuda/barrier>

#include "gemv.cuh"

using namespace reported;

namespace {

constexpr Limits kLimits{.alignment = kBlockBytes, .overlap = true};
constexpr int kTileBlocks = 256;

__global__ void gemv(const Args args) {
  __shared__ alignas(kBlockBytes) std::uint8_t tile[kTileBlocks * kBlockBytes];
  __shared__ std::uint64_t word;  // Clang refuses a shared variable that has a constructor.
  auto& barrier = reinterpret_cast<cuda::barrier<cuda::thread_scope_block>&>(word);
  const auto group = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kThreads);
  group.sync();
  const Index row_tiles = ceil_div(args.m, kWarps);
  for (Index work = blockIdx.x; work < row_tiles * args.l; work += gridDim.x) {
    const Index row = work % row_tiles * kWarps + warp();
    // A warp past the last row repeats that row, since it has to take part in the copies.
    const Index output = work / row_tiles * args.m + lesser(row, args.m - 1);
    const Rows rows = rows_of(args, output);
    float sum = 0;
    for (Index first = 0; first < blocks(args); first += kTileBlocks) {
      const Index count = lesser(kTileBlocks, blocks(args) - first);
      const cuda::aligned_size_t<kBlockBytes> bytes(count * kBlockBytes);
      cuda::memcpy_async(group, tile, rows.b + first * kBlockBytes, bytes, barrier);
      barrier.arrive_and_wait();
      for (Index i = lane(); i < count; i += kLanes) {
        sum += block_scale(rows, first + i) * block_dot(rows.a + (first + i) * kBlockBytes, tile + i * kBlockBytes);
      }
      barrier.arrive_and_wait();
    }
    sum = warp_sum(sum);
    if (lane() == 0 && row < args.m) store(args, output, sum);
  }
}

bool launch(const Args& args, cudaStream_t stream) {
  gemv<<<grid_for(ceil_div(args.m, kWarps) * args.l, 1), kThreads, 0, stream>>>(args);
  return true;
}

}  // namespace

const char* fp4check_contract() { return contract(kLimits); }

int fp4check_gemv(const fp4check_gemv_args* args) { return run(args, kLimits, launch); }
