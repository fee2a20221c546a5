// `table`: each byte of a is looked up in shared memory, where b also waits, decoded. A warp sums four rows at a time.
//
// A byte costs three instructions: its address, the look-up and an f16x2 FMA. For 2,048 bytes of a, a warp makes 64
// look-ups and 18 accesses to b, none with a bank conflict, so global memory sets the pace.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstddef>
#include <cstdint>

#include "common/bands.cuh"
#include "common/half_dot.cuh"
#include "common/launch.cuh"
#include "common/reduce.cuh"
#include "common/row_major.hpp"
#include "table/lookup.cuh"
#include "table/reader.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kWarps = 16;
constexpr int kThreads = kWarps * kWarpSize;
constexpr int kPanelChunks = kThreads;             // Each thread stages one.
constexpr int kMaxGroups = kThreads / kGroupRows;  // Of a band: each thread keeps the total of one row.

struct Shared {
  ByteTable table;
  VectorPanel<kPanelChunks> panel;
};
static_assert(sizeof(Shared) <= std::size_t{99} * 1024, "The most that every supported GPU gives a thread block");

// `chunk` counts from the start of the panel.
__device__ __forceinline__ void add_step(const Shared& shared, const StepCodes& codes, int chunk, int lane,
                                         float (&sums)[kGroupRows]) {
  const SharedAddress table = shared.table.copy_of(lane);
  const WordHalves b_first[]{shared.panel.word(chunk, 0), shared.panel.word(chunk, 1)};
  const WordHalves b_second[]{shared.panel.word(chunk, 2), shared.panel.word(chunk, 3)};
  const float2 b_scales = shared.panel.scales(chunk);
#pragma unroll
  for (int row = 0; row < kGroupRows; ++row) {
    const uint4 values = codes.values[row];
    const WordHalves first[]{ByteTable::look_up(table, values.x), ByteTable::look_up(table, values.y)};
    const WordHalves second[]{ByteTable::look_up(table, values.z), ByteTable::look_up(table, values.w)};
    const float2 scales = decode_scale_pair(codes.scales(row, lane));
    sums[row] = fmaf(dot_halves(first, b_first), scales.x * b_scales.x, sums[row]);
    sums[row] = fmaf(dot_halves(second, b_second), scales.y * b_scales.y, sums[row]);
  }
}

// The whole thread block sums one panel of a band. The groups are dealt to the warps in turn, and lane 4 * i + j gets
// the sum of row j of its warp's group i.
template <bool Regular>
__device__ __forceinline__ float sum_panel(Shared& shared, const fp4check_gemv_args& args, const Band& band,
                                           int first_chunk, bool needs_table) {
  const auto thread = static_cast<int>(threadIdx.x);
  const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
  const int groups = ceil_div(band.rows, kGroupRows);
  const int chunks = min(ceil_div(static_cast<int>(args.k), kChunkColumns) - first_chunk, kPanelChunks);
  auto group = static_cast<int>(threadIdx.x / kWarpSize);

  // The first reads are under way while shared memory is set up. b goes first, or it would queue behind a.
  const VectorCodes vector = read_vector<Regular>(args, band.batch, first_chunk + thread);
  GroupReader<Regular> reader(args, band, group, lane);
  StepCodes next = reader.read(args, first_chunk + lane);
  if (needs_table) shared.table.fill<kThreads>(threadIdx.x);
  __syncthreads();  // The table is ready, and no warp still reads the last panel.
  shared.panel.put(thread, shared.table.copy_of(lane), vector.values, scales_of_chunk(vector.scale_word, thread));
  __syncthreads();

  float total = 0;
  for (; group < groups; group += kWarps) {
    float sums[kGroupRows]{};
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; chunk += kWarpSize) {
      // The next step is always in flight, even when it belongs to the next group.
      const StepCodes codes = next;
      const bool last = chunk + kWarpSize >= chunks;
      if (last) reader = GroupReader<Regular>(args, band, group + kWarps, lane);
      if (!last || group + kWarps < groups) {
        next = reader.read(args, first_chunk + (last ? 0 : chunk + kWarpSize) + lane);
      }
      add_step(shared, codes, chunk + lane, lane, sums);
    }
    const float sum = sum_four_rows<kWarpSize>(sums, lane);
    if (lane / kGroupRows == group / kWarps) total = sum;
  }
  return total;
}

template <bool Regular>
__global__ void __launch_bounds__(kThreads, 1) table_gemv(const fp4check_gemv_args args, const Bands bands) {
  extern __shared__ Shared shared[];
  const auto warp = static_cast<int>(threadIdx.x / kWarpSize);
  const auto lane = static_cast<int>(threadIdx.x % kWarpSize);
  const int own_row = (lane / kGroupRows * kWarps + warp) * kGroupRows + lane % kGroupRows;
  bool needs_table = true;
  for (std::int64_t index = blockIdx.x; index < bands.count(); index += gridDim.x) {
    const Band band = bands[index];
    float total = 0;
#pragma unroll 1
    for (int chunk = 0; chunk * kChunkColumns < static_cast<int>(args.k); chunk += kPanelChunks) {
      total += sum_panel<Regular>(*shared, args, band, chunk, needs_table);
      needs_table = false;
    }
    band.store(args, own_row, total);
  }
}

// A multiprocessor runs one thread block, so the bands are as few waves as possible, and those waves full.
int choose_band_height(const fp4check_gemv_args& args, int multiprocessors) {
  const std::int64_t groups = ceil_div(args.m, kGroupRows);
  const std::int64_t waves = ceil_div(ceil_div(groups, kMaxGroups) * args.l, multiprocessors);
  const std::int64_t bands_per_batch = waves * multiprocessors / args.l;
  return static_cast<int>((groups + bands_per_batch - 1) / bands_per_batch) * kGroupRows;
}

cudaError_t launch(const fp4check_gemv_args& args) {
  auto* kernel = args.k % kWordColumns == 0 && has_aligned_pieces(args) ? table_gemv<true> : table_gemv<false>;
  int multiprocessors = 0;
  cudaError_t error = count_multiprocessors(multiprocessors);
  if (error != cudaSuccess) return error;
  error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
  if (error != cudaSuccess) return error;

  const Bands bands(args, choose_band_height(args, multiprocessors));
  kernel<<<bands.grid(multiprocessors), kThreads, sizeof(Shared), static_cast<cudaStream_t>(args.stream)>>>(args,
                                                                                                            bands);
  return cudaGetLastError();
}

}  // namespace
}  // namespace fp4check::kernels

const char* fp4check_contract() {
  return R"(
accumulate = "fp32"
layouts = ["dense", "padded"]
nan_scales = true
signed_scales = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  const auto valid = read_row_major_arguments(args);
  return valid ? status_of(launch(*valid)) : FP4CHECK_REFUSED;
}
