// The path for aligned rows, which runs at the speed of memory. plan.cuh says how the work is cut up.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstddef>
#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/batches.hpp"
#include "../common/decode.cuh"
#include "../common/load.cuh"
#include "plan.cuh"
#include "row_sum.cuh"
#include "slab.cuh"
#include "vector.cuh"

namespace fp4check::kernels::exact {

struct WarpBuffers {
  SharedGroup group;
  SharedVector vector;
};

// A row's sum in three limbs, since shared memory has a fast atomic add for 32 bits only. The lower two have room for
// the carries of every lane and slab; what the top one loses lies above bit 63.
struct alignas(16) RowTotal {
  static constexpr int kLimbBits = 19;
  static constexpr unsigned kLimbMask = (1U << kLimbBits) - 1;
  static_assert(kMaxK / 2 / kSlabBytes * kRowLanes <= 1 << (32 - kLimbBits));

  unsigned low, middle, high, nan;

  __device__ void add(RowSum sum) {
    atomicAdd(&low, static_cast<unsigned>(sum.units) & kLimbMask);
    atomicAdd(&middle, static_cast<unsigned>(sum.units >> kLimbBits) & kLimbMask);
    atomicAdd(&high, static_cast<unsigned>(sum.units >> (2 * kLimbBits)));
    if (sum.nan) atomicOr(&nan, 1U);
  }

  __device__ RowSum value() const {
    return {low + (std::uint64_t{middle} << kLimbBits) + (std::uint64_t{high} << (2 * kLimbBits)), nan != 0};
  }
};

constexpr std::size_t shared_bytes(std::size_t warps, std::size_t slots) {
  return warps * sizeof(WarpBuffers) + slots * sizeof(RowTotal);
}
inline constexpr int kMaxSharedBytes = shared_bytes(kMaxWarps, std::size_t{kMaxGroups} * kGroupRows);
static_assert(kMaxSharedBytes <= 99 * 1024, "The most that every supported GPU gives a thread block");

// The slot in the batch of the row that has this index among the thread block's.
__device__ __forceinline__ unsigned slot_of(unsigned index) {
  return (index / kGroupRows * gridDim.x + blockIdx.x) * kGroupRows + index % kGroupRows;
}

// The index among the thread block's rows of this lane's first.
__device__ __forceinline__ unsigned first_index() { return threadIdx.z * kGroupRows + threadIdx.x / kRowLanes; }

// The first copy is a hundred instructions away, so memory meanwhile gets one row of each warp's first group. The loop
// runs once: it keeps the compiler from mixing those instructions into these.
template <int Layout>
__device__ __forceinline__ void prefetch_lead(const Plan& plan) {
  const unsigned slot = (threadIdx.z * gridDim.x + blockIdx.x) * kGroupRows;
  const std::uint64_t row = min(row_in_slot<Layout>(slot), plan.last_row);
  const std::uint8_t* values = plan.a.start() + row * plan.a_row_stride;
  unsigned byte = min(threadIdx.y * kSlabBytes + threadIdx.x * kChunkBytes, plan.last_lead_byte);
#pragma unroll 1
  do {
    prefetch(values + byte);
    byte += kMaxWarps * kSlabBytes;
  } while (byte <= plan.last_lead_byte);
}

// The vector comes first, so that it is decoded while the first group is on its way.
template <int Layout, bool Ragged>
__device__ __forceinline__ SlabReader<Layout, Ragged> start_slab(const Plan& plan, unsigned slab,
                                                                 WarpBuffers& buffers) {
  const SlabReader<Layout, Ragged> reader(plan, slab, buffers.group);
  request_vector<Ragged>(plan, slab, buffers.vector);
  reader.request(plan, slot_of(first_index()));
  return reader;
}

// One warp adds one slab of its rows to their totals.
template <int Layout, bool Ragged>
__device__ __forceinline__ void sum_slab(const Plan& plan, unsigned slab, const SlabReader<Layout, Ragged>& reader,
                                         SharedVector& pool, RowTotal* totals) {
  const unsigned slot_step = gridDim.x * blockDim.z * kGroupRows;
  unsigned slot = pinned(slot_of(first_index()));
  SharedAddress total = pinned(shared_address(&totals[first_index()]));
  const ValueDecoder decoder;
  if (slot >= plan.slots) return wait_for_copies<0>();

  wait_for_copies<1>();
  if (Ragged) clear_spare_nibble(plan.k, slab, pool);
  const LaneVector vector = decode_vector(decoder, pool);
  LaneCodes codes = reader.take();
  reader.request(plan, slot + slot_step);
  // The loop ends with the request, since the compiler would otherwise put it off until after the arithmetic.
#pragma unroll 1
  while (true) {
    const RowSum sum = dot(decoder, codes.chunks, vector.chunks);
    shared_object<RowTotal>(total).add({sum.units, sum.nan || vector.nan});
    total += blockDim.z * kGroupRows * unsigned{sizeof(RowTotal)};
    slot += slot_step;
    if (slot >= plan.slots) break;
    codes = reader.take();
    reader.request(plan, slot + slot_step);
  }
}

template <int Layout, bool Ragged>
static __global__ void __launch_bounds__(kMaxWarps* kWarpSize, 1) streaming_gemv(const Plan plan) {
  extern __shared__ WarpBuffers buffers[];
  prefetch_lead<Layout>(plan);
  const unsigned warp = threadIdx.z * blockDim.y + threadIdx.y;
  unsigned slab = threadIdx.y;
  auto reader = start_slab<Layout, Ragged>(plan, slab, buffers[warp]);

  const unsigned warps = blockDim.y * blockDim.z;
  const unsigned thread = warp * kWarpSize + threadIdx.x;
  auto* totals = reinterpret_cast<RowTotal*>(buffers + warps);
#pragma unroll 1
  for (unsigned index = thread; index < plan.block_slots; index += warps * kWarpSize) totals[index] = {};
  __syncthreads();

#pragma unroll 1
  while (true) {
    sum_slab(plan, slab, reader, buffers[warp].vector, totals);
    slab += blockDim.y;
    if (slab >= plan.slabs) break;
    reader = start_slab<Layout, Ragged>(plan, slab, buffers[warp]);
  }
  __syncthreads();

#pragma unroll 1
  for (unsigned index = thread; index < plan.block_slots; index += warps * kWarpSize) {
    const unsigned row = row_in_slot<Layout>(slot_of(index));
    if (row <= plan.last_row) store_sum(plan.c, row, blockIdx.y, totals[index].value(), plan.unit);
  }
}

// Whole slabs get kernels of their own, which reach their first read in far fewer instructions.
template <int Layout>
auto* streaming_kernel(std::int64_t k) {
  return k % kSlabColumns == 0 ? streaming_gemv<Layout, false> : streaming_gemv<Layout, true>;
}

// Only for arguments that can_stream accepts.
inline cudaError_t launch_streaming(const fp4check_gemv_args& args, int multiprocessors) {
  auto* kernel = streaming_kernel<FP4CHECK_LINEAR>(args.k);
  if (args.sfa.layout == FP4CHECK_SWIZZLE_128X4) kernel = streaming_kernel<FP4CHECK_SWIZZLE_128X4>(args.k);
  if (args.sfa.layout == FP4CHECK_SWIZZLE_8X4) kernel = streaming_kernel<FP4CHECK_SWIZZLE_8X4>(args.k);

  const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxSharedBytes);
  if (error != cudaSuccess) return error;

  return launch_in_slices(args, [&](const fp4check_gemv_args& slice) {
    const Launch launch = plan_launch(slice, multiprocessors);
    const dim3 grid(launch.parts, static_cast<unsigned>(slice.l));
    const std::size_t shared = shared_bytes(std::size_t{launch.block.y} * launch.block.z, launch.plan.block_slots);
    kernel<<<grid, launch.block, shared, static_cast<cudaStream_t>(args.stream)>>>(launch.plan);
  });
}

}  // namespace fp4check::kernels::exact
