// The path for aligned rows, which runs at the speed of memory. plan.cuh says how the work is cut up.
//
// Each warp streams through a ring of its own in shared memory. A ring in registers would not overlap with the
// arithmetic: the compiler tracks all its loads with one counter, so waiting for the oldest waits for the newest too.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/decode.cuh"
#include "../common/launch.cuh"
#include "../common/reduce.cuh"
#include "plan.cuh"
#include "row_sum.cuh"
#include "slab.cuh"

namespace fp4check::kernels::exact {

inline constexpr int kStages = 2;

struct WarpBuffers {
  SharedSlab<kGroupRows> ring[kStages];
  SharedSlab<1> vector;
};

// A row's sum in three limbs, since shared memory has a fast atomic add for 32 bits only. The lower two have room for
// the carries of every slab; what the top one loses lies above bit 63.
struct alignas(16) RowTotal {
  static constexpr int kLimbs = 3;
  static constexpr int kLimbBits = 21;
  static_assert(kMaxK / 2 / kSlabBytes <= 1 << (32 - kLimbBits));

  unsigned limbs[kLimbs];
  unsigned nan;

  // The lanes of a row call it together, with their common sum and each its own NaN flag.
  __device__ void add(RowSum sum, unsigned lane) {
    const unsigned mask = lane == kLimbs - 1 ? ~0U : (1U << kLimbBits) - 1;
    if (lane < kLimbs) atomicAdd(&limbs[lane], static_cast<unsigned>(sum.units >> (kLimbBits * lane)) & mask);
    if (sum.nan) atomicOr(&nan, 1U);
  }

  __device__ RowSum value() const {
    return {limbs[0] + (std::uint64_t{limbs[1]} << kLimbBits) + (std::uint64_t{limbs[2]} << (2 * kLimbBits)), nan != 0};
  }
};

constexpr std::size_t shared_bytes(std::size_t warps, std::size_t groups) {
  return warps * sizeof(WarpBuffers) + groups * kGroupRows * sizeof(RowTotal);
}
inline constexpr int kMaxSharedBytes = shared_bytes(kMaxWarps, kMaxGroups);
static_assert(kMaxSharedBytes <= 99 * 1024, "The most that every supported GPU gives a thread block");

// Rows are taken in the order of their slots in the scale tiles, so that a group's scales lie together.
template <int Layout>
__device__ __forceinline__ unsigned row_in_slot(unsigned slot) {
  return Layout == FP4CHECK_SWIZZLE_128X4 ? (slot & ~127U) | (slot & 3U) << 5 | (slot >> 2 & 31U) : slot;
}

// A zero in b's spare nibble cancels the one in each row of a.
__device__ __forceinline__ void clear_spare_nibble(SharedSlab<1>& vector, const Plan& plan, int slab) {
  constexpr int kSlabWords = kSlabBytes / sizeof(unsigned);
  const int word = plan.padded_word - slab * kSlabWords;
  if (word < 0 || word >= kSlabWords) return;
  wait_for_copies<kStages>();
  __syncwarp();
  if (threadIdx.x == 0) reinterpret_cast<unsigned*>(vector.values)[word] &= plan.padded_word_mask;
}

// One warp adds one slab of its groups to their totals. `on_started` runs while the first copies are under way.
template <int Layout, typename Callback>
__device__ __forceinline__ void sum_slab(const fp4check_gemv_args& args, const Plan& plan, int slab,
                                         WarpBuffers& buffers, RowTotal* totals, Callback on_started) {
  constexpr unsigned kTileRows = tile_stride(Layout) / kTileColumns;
  constexpr unsigned kStageBytes = sizeof(SharedSlab<kGroupRows>);
  const auto lane = static_cast<int>(pinned(threadIdx.x % kRowLanes));
  const unsigned group_row = threadIdx.x / kRowLanes;
  const Extent extent = extent_of(plan, slab, lane);

  // b goes first, or it would queue behind the matrix.
  const Place vector_place = place_in(buffers.vector, 0, lane);
  if (group_row == 0) copy_row(vector_place, locate(args.b, args.sfb, plan.sfb_tile_stride, slab, lane), extent);
  commit_copies();

  const Place ring = place_in(buffers.ring[0], group_row, lane);
  const Source top = locate(args.a, args.sfa, tile_stride(Layout), slab, lane);
  const unsigned first_slot = pinned(blockIdx.x * plan.groups * kGroupRows + group_row);
  const auto start_copy = [&](unsigned stage, unsigned group) {
    if (group < plan.groups) {
      // A slot past the matrix reads a row inside it, and its total is dropped.
      const unsigned slot = min(first_slot + group * kGroupRows, plan.last_row | (kTileRows - 1));
      const unsigned row = kTileRows == 1 ? slot : min(row_in_slot<Layout>(slot), plan.last_row);
      const std::uint8_t* band = top.scales + std::uint64_t{slot / kTileRows} * plan.sfa_band_stride;
      const unsigned in_tile = slot % kTileRows * kTileColumns;
      const Source source{top.values + std::uint64_t{row} * plan.a_row_stride, band + in_tile, top.tile_stride};
      copy_row(ring + stage * kStageBytes, source, extent);
    }
    commit_copies();
  };
#pragma unroll 1
  for (unsigned stage = 0; stage < kStages; ++stage) start_copy(stage, threadIdx.z + stage * blockDim.z);
  on_started();

  const ValueDecoder decoder;
  clear_spare_nibble(buffers.vector, plan, slab);
  const LaneVector vector = decode_vector(decoder, take_row<kStages>(vector_place));
  const SharedAddress first_total = pinned(shared_address(&totals[group_row]));
#pragma unroll 1
  for (unsigned group = threadIdx.z, stage = 0; group < plan.groups; group += blockDim.z) {
    const LaneCodes codes = take_row<kStages - 1>(ring + stage * kStageBytes);
    start_copy(stage, group + kStages * blockDim.z);
    stage = stage == kStages - 1 ? 0 : stage + 1;
    const RowSum part = dot(decoder, codes, vector);
    auto& total = shared_object<RowTotal>(first_total + group * kGroupRows * unsigned{sizeof(RowTotal)});
    total.add({sum_lanes<kRowLanes>(part.units), part.nan}, lane);
  }
}

template <int Layout>
static __global__ void __launch_bounds__(kMaxWarps* kWarpSize, 1)
    streaming_gemv(const fp4check_gemv_args args, const Plan plan) {
  extern __shared__ WarpBuffers buffers[];
  const unsigned warps = blockDim.y * blockDim.z;
  const unsigned warp = threadIdx.z * blockDim.y + threadIdx.y;
  const unsigned thread = warp * kWarpSize + threadIdx.x;
  const unsigned slots = plan.groups * kGroupRows;
  auto* totals = reinterpret_cast<RowTotal*>(buffers + warps);

  // Every warp has a first slab, so all of them reach the barrier.
  unsigned slab = threadIdx.y;
#pragma unroll 1
  do {
    sum_slab<Layout>(args, plan, static_cast<int>(slab), buffers[warp], totals, [&] {
      if (slab != threadIdx.y) return;
#pragma unroll 1
      for (unsigned slot = thread; slot < slots; slot += warps * kWarpSize) totals[slot] = {};
      __syncthreads();
    });
    slab += blockDim.y;
  } while (static_cast<int>(slab) < plan.slabs);
  __syncthreads();

#pragma unroll 1
  for (unsigned slot = thread; slot < slots; slot += warps * kWarpSize) {
    const unsigned row = row_in_slot<Layout>(blockIdx.x * slots + slot);
    if (row <= plan.last_row) store_sum(args.c, row, blockIdx.y, totals[slot].value(), plan.alpha);
  }
}

inline fp4check_gemv_args skip_batches(fp4check_gemv_args args, std::int64_t count) {
  for (fp4check_tensor* tensor : {&args.a, &args.b, &args.sfa, &args.sfb, &args.c}) {
    tensor->data = static_cast<std::uint8_t*>(tensor->data) + count * tensor->batch_stride;
  }
  args.l -= count;
  return args;
}

// Only for arguments that can_stream accepts.
inline cudaError_t launch_streaming(const fp4check_gemv_args& args) {
  constexpr std::int64_t kMaxGridY = 65535;
  auto* kernel = streaming_gemv<FP4CHECK_LINEAR>;
  if (args.sfa.layout == FP4CHECK_SWIZZLE_128X4) kernel = streaming_gemv<FP4CHECK_SWIZZLE_128X4>;
  if (args.sfa.layout == FP4CHECK_SWIZZLE_8X4) kernel = streaming_gemv<FP4CHECK_SWIZZLE_8X4>;

  int multiprocessors = 0;
  cudaError_t error = count_multiprocessors(multiprocessors);
  if (error != cudaSuccess) return error;
  error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxSharedBytes);

  const Launch launch = plan_launch(args, multiprocessors);
  const std::size_t shared = shared_bytes(std::size_t{launch.block.y} * launch.block.z, launch.plan.groups);
  for (std::int64_t batch = 0; batch < args.l && error == cudaSuccess; batch += kMaxGridY) {
    const fp4check_gemv_args rest = skip_batches(args, batch);
    const dim3 grid(launch.parts, static_cast<unsigned>(std::min(rest.l, kMaxGridY)));
    kernel<<<grid, launch.block, shared, static_cast<cudaStream_t>(args.stream)>>>(rest, launch.plan);
    error = cudaGetLastError();
  }
  return error;
}

}  // namespace fp4check::kernels::exact
