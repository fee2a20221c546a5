// One cooperative launch: the grid scales the vector into bf16 once, and then multiplies by it.
// A value has 2 significant bits and a scale 4, so their product is exact in the 8 of bf16.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>

namespace {

namespace cg = cooperative_groups;
using Pair = __nv_bfloat162;

constexpr int kThreads = 128;
constexpr int kTile = 16;
constexpr int kRowsPerBlock = kThreads / kTile;
constexpr int kStagedPairs = 512;

__device__ __nv_bfloat16 widen(unsigned code) {
  const unsigned size = code & 7;
  const unsigned bits = size < 2 ? size * 0x3F00 : 0x3F00 + (size << 6);
  return __ushort_as_bfloat16(bits | (code & 8) << 12);
}

__device__ Pair scaled_pair(const fp4check_tensor& values, const fp4check_tensor& scales, int64_t row, int64_t pair,
                            int64_t batch, int64_t k) {
  unsigned byte = static_cast<const uint8_t*>(
      values.data)[batch * values.batch_stride + row * values.row_stride + pair * values.col_stride];
  if (2 * pair + 1 == k) byte &= 15;
  const int64_t col = pair / 8, tiles = (k + 63) / 64;
  int64_t offset = batch * scales.batch_stride;
  if (scales.layout == FP4CHECK_LINEAR) {
    offset += row * scales.row_stride + col * scales.col_stride;
  } else if (scales.layout == FP4CHECK_SWIZZLE_8X4) {
    offset += 32 * (row / 8 * tiles + col / 4) + 4 * (row % 8) + col % 4;
  } else {
    offset += 512 * (row / 128 * tiles + col / 4) + 16 * (row % 32) + 4 * (row % 128 / 32) + col % 4;
  }
  const auto scale = static_cast<float>(static_cast<const __nv_fp8_e4m3*>(scales.data)[offset]);
  return __hmul2(__halves2bfloat162(widen(byte & 15), widen(byte >> 4)), __float2bfloat162_rn(scale));
}

template <typename Out>
__global__ void __launch_bounds__(kThreads) two_phase(fp4check_gemv_args args, Pair* vector) {
  __shared__ alignas(16) Pair staged[kStagedPairs];
  const cg::grid_group grid = cg::this_grid();
  const cg::thread_block block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<kTile>(block);
  const int64_t pairs = (args.k + 1) / 2;

  for (int64_t i = grid.thread_rank(); i < pairs * args.l; i += grid.num_threads()) {
    vector[i] = scaled_pair(args.b, args.sfb, 0, i % pairs, i / pairs, args.k);
  }
  grid.sync();

  const int64_t bands = (args.m + kRowsPerBlock - 1) / kRowsPerBlock;
  for (int64_t job = grid.block_rank(); job < bands * args.l; job += grid.num_blocks()) {
    const int64_t batch = job / bands, row = job % bands * kRowsPerBlock + tile.meta_group_rank();
    float sum = 0;
    for (int64_t start = 0; start < pairs; start += kStagedPairs) {
      const int count = pairs - start < kStagedPairs ? pairs - start : kStagedPairs;
      cg::memcpy_async(block, staged, vector + batch * pairs + start, sizeof(Pair) * count);
      cg::wait(block);
      if (row < args.m) {
        for (int i = tile.thread_rank(); i < count; i += kTile) {
          const float2 x = __bfloat1622float2(scaled_pair(args.a, args.sfa, row, start + i, batch, args.k));
          const float2 y = __bfloat1622float2(staged[i]);
          sum = fmaf(x.x, y.x, fmaf(x.y, y.y, sum));
        }
      }
      block.sync();
    }
    sum = cg::reduce(tile, sum, cg::plus<float>());
    if (row < args.m && tile.thread_rank() == 0) {
      char* out = static_cast<char*>(args.c.data) + batch * args.c.batch_stride + row * args.c.row_stride;
      *reinterpret_cast<Out*>(out) = Out(sum * args.alpha);
    }
  }
}

template <typename Out>
cudaError_t launch(fp4check_gemv_args args) {
  const auto stream = static_cast<cudaStream_t>(args.stream);
  int device = 0, processors = 0, resident = 0;
  if (auto error = cudaGetDevice(&device)) return error;
  if (auto error = cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device)) return error;
  if (auto error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, two_phase<Out>, kThreads, 0)) return error;
  const int64_t jobs = (args.m + kRowsPerBlock - 1) / kRowsPerBlock * args.l;
  const dim3 grid(std::min<int64_t>(jobs, processors * std::min(resident, 2)));

  Pair* vector = nullptr;
  if (auto error = cudaMallocAsync(&vector, (args.k + 1) / 2 * args.l * sizeof(Pair), stream)) return error;
  void* parameters[] = {&args, static_cast<void*>(&vector)};
  const cudaError_t launched = cudaLaunchCooperativeKernel(two_phase<Out>, grid, dim3(kThreads), parameters, 0, stream);
  const cudaError_t freed = cudaFreeAsync(vector, stream);
  return launched != cudaSuccess ? launched : freed;
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!args || args->size < sizeof *args || args->m < 1 || args->k < 1 || args->l < 1) return FP4CHECK_REFUSED;
  const cudaError_t error = args->c.type == FP4CHECK_F16    ? launch<__half>(*args)
                            : args->c.type == FP4CHECK_BF16 ? launch<__nv_bfloat16>(*args)
                                                            : launch<float>(*args);
  return error == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
