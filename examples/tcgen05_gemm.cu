// An NVFP4 GEMM on Blackwell's tensor cores, written to be read and not for speed.
// It has only been emulated, and has never run on hardware. Check it with: fp4check check examples/tcgen05_gemm.cu
//
// A block computes 128 rows by 128 tokens. One warp loads stages of K into shared memory, one has the tensor core add
// their products into tensor memory, and four write the result.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

namespace {

constexpr int kTile = 128;
constexpr int kStepK = 64;                            // Of one mma.
constexpr int kSteps = 4, kStageK = kSteps * kStepK;  // A row of a stage is 128 bytes, the width of the swizzle.
constexpr int kStages = 3;
constexpr int kScaleTileBytes = 512;  // 128 rows of four scales, which is what one step needs.
constexpr int kLoadingWarp = 4, kMultiplyingWarp = 5, kThreads = 6 * 32;

// Columns of tensor memory. A tile of scales takes four.
constexpr unsigned kSumsAt = 0, kSfaAt = kTile, kSfbAt = kSfaAt + 4 * kSteps, kColumns = 256;

// PTX ISA 9.7.16.4.2: both operands are E2M1, the scales UE4M3, and N and M are 128.
constexpr unsigned kInstruction = 1U << 7 | 1U << 10 | (kTile / 8U) << 17 | (kTile / 128U) << 27;

struct alignas(1024) Stage {  // The swizzle repeats every 1024 bytes.
  std::uint8_t a[kTile * kStageK / 2], b[kTile * kStageK / 2];
  std::uint8_t sfa[kSteps][kScaleTileBytes], sfb[kSteps][kScaleTileBytes];
};

struct Shared {
  Stage stages[kStages];
  std::uint64_t filled[kStages], emptied[kStages], summed;  // mbarriers
  unsigned tensor_memory;
};

struct Tile {
  int row, token, batch, steps;
};

__device__ unsigned address_of(const void* shared) { return static_cast<unsigned>(__cvta_generic_to_shared(shared)); }

__device__ void init_barrier(std::uint64_t& barrier) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address_of(&barrier)) : "memory");
}

__device__ void wait_for(std::uint64_t& barrier, int phase) {
  for (unsigned has_ended = 0; has_ended == 0;) {  // NOLINT(bugprone-infinite-loop): the assembly sets it.
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(has_ended)
                 : "r"(address_of(&barrier)), "r"(phase & 1)
                 : "memory");
  }
}

__device__ void expect_bytes(std::uint64_t& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_of(&barrier)), "r"(bytes)
               : "memory");
}

// What lies outside the tensor arrives as zeros.
__device__ void load_values(void* to, const CUtensorMap& map, int k, int row, int batch, std::uint64_t& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];" ::
          "r"(address_of(to)),
      "l"(&map), "r"(k), "r"(row), "r"(batch), "r"(address_of(&barrier))
      : "memory");
}

__device__ void load_scales(void* to, const std::uint8_t* from, int bytes, std::uint64_t& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(address_of(to)),
      "l"(from), "r"(bytes), "r"(address_of(&barrier))
      : "memory");
}

// PTX ISA 9.7.16.4.1. `stride` is the distance between groups of eight rows.
__device__ std::uint64_t descriptor(const void* start, unsigned stride, std::uint64_t swizzle) {
  return (address_of(start) & 0x3FFFF) >> 4 | std::uint64_t{stride} >> 4 << 32 | 1ULL << 46 | swizzle << 61;
}

__device__ std::uint64_t describe_values(const void* start) { return descriptor(start, 8 * kStageK / 2, 2); }

// The tile, seen as 32 rows of 16 bytes, goes to each quarter of the lanes.
__device__ void copy_scales(unsigned to, const void* tile) {
  asm volatile("tcgen05.cp.cta_group::1.32x128b.warpx4 [%0], %1;" ::"r"(to), "l"(descriptor(tile, 8 * 16, 0))
               : "memory");
}

__device__ void multiply(unsigned sums, std::uint64_t a, std::uint64_t b, unsigned sfa, unsigned sfb, bool adds) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %6, 0;"
      "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X [%0], %1, %2, %3, [%4], [%5], p; }" ::"r"(
          sums),
      "l"(a), "l"(b), "r"(kInstruction), "r"(sfa), "r"(sfb), "r"(adds ? 1U : 0U)
      : "memory");
}

// Arrives once all that this thread has asked of the tensor core is done.
__device__ void commit(std::uint64_t& barrier) {
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(address_of(&barrier))
               : "memory");
}

__device__ void fence_after_wait() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }

__device__ void synchronise_block() {
  asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
  __syncthreads();
  fence_after_wait();
}

__device__ const std::uint8_t* scales_at(const fp4check_tensor& scales, const Tile& tile, int row, int step) {
  const std::int64_t index = std::int64_t{row} / kTile * tile.steps + step;
  return static_cast<const std::uint8_t*>(scales.data) + tile.batch * scales.batch_stride + index * kScaleTileBytes;
}

__device__ void load_stages(Shared& shared, const fp4check_gemv_args& args, const CUtensorMap& a, const CUtensorMap& b,
                            const Tile& tile) {
  for (int turn = 0; turn * kSteps < tile.steps; ++turn) {
    const int slot = turn % kStages;
    Stage& stage = shared.stages[slot];
    std::uint64_t& filled = shared.filled[slot];
    if (turn >= kStages) wait_for(shared.emptied[slot], turn / kStages - 1);
    const int scale_bytes = min(kSteps, tile.steps - turn * kSteps) * kScaleTileBytes;
    expect_bytes(filled, 2 * (kTile * kStageK / 2 + scale_bytes));
    load_values(stage.a, a, turn * kStageK, tile.row, tile.batch, filled);
    load_values(stage.b, b, turn * kStageK, tile.token, tile.batch, filled);
    load_scales(stage.sfa, scales_at(args.sfa, tile, tile.row, turn * kSteps), scale_bytes, filled);
    load_scales(stage.sfb, scales_at(args.sfb, tile, tile.token, turn * kSteps), scale_bytes, filled);
  }
}

__device__ void multiply_stages(Shared& shared, const Tile& tile) {
  const unsigned memory = shared.tensor_memory;
  for (int turn = 0; turn * kSteps < tile.steps; ++turn) {
    const int slot = turn % kStages;
    const Stage& stage = shared.stages[slot];
    wait_for(shared.filled[slot], turn / kStages);
    fence_after_wait();
    for (int step = 0; step < min(kSteps, tile.steps - turn * kSteps); ++step) {
      const unsigned sfa = memory + kSfaAt + 4 * step;
      const unsigned sfb = memory + kSfbAt + 4 * step;
      copy_scales(sfa, stage.sfa[step]);
      copy_scales(sfb, stage.sfb[step]);
      const int byte = step * kStepK / 2;
      multiply(memory + kSumsAt, describe_values(stage.a + byte), describe_values(stage.b + byte), sfa, sfb,
               turn + step > 0);
    }
    commit(shared.emptied[slot]);
  }
  commit(shared.summed);
}

// Thread t has lane t of tensor memory, which is row t. A warp can reach no other lanes than its own 32.
__device__ void write_sums(Shared& shared, const fp4check_gemv_args& args, const Tile& tile) {
  wait_for(shared.summed, 0);
  fence_after_wait();
  const unsigned first_lane = threadIdx.x / 32 * 32;
  const std::int64_t row = tile.row + threadIdx.x;
  char* const outputs = static_cast<char*>(args.c.data) + tile.batch * args.c.batch_stride + row * args.c.row_stride;
  for (int column = 0; column < kTile && tile.token + column < args.n; column += 4) {
    float sums[4];
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0, %1, %2, %3}, [%4]; tcgen05.wait::ld.sync.aligned;"
                 : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3])
                 : "r"(shared.tensor_memory + (first_lane << 16) + kSumsAt + column)
                 : "memory");
    for (int i = 0; i < 4; ++i) {
      const std::int64_t token = tile.token + column + i;
      if (row < args.m && token < args.n)
        *reinterpret_cast<float*>(outputs + token * args.c.col_stride) = args.alpha * sums[i];
    }
  }
}

__host__ __device__ std::int64_t tiles_of(std::int64_t size) { return (size + kTile - 1) / kTile; }

__global__ void gemm(const fp4check_gemv_args args, const __grid_constant__ CUtensorMap a,
                     const __grid_constant__ CUtensorMap b) {
  extern __shared__ Shared dynamic[];
  Shared& shared = dynamic[0];
  const std::int64_t down = tiles_of(args.m);
  const std::int64_t across = tiles_of(args.n);
  const Tile tile{static_cast<int>(blockIdx.x % down * kTile), static_cast<int>(blockIdx.x / down % across * kTile),
                  static_cast<int>(blockIdx.x / down / across), static_cast<int>(args.k / kStepK)};
  const unsigned warp = threadIdx.x / 32;

  if (threadIdx.x == 0) {
    for (std::uint64_t& barrier : shared.filled) init_barrier(barrier);
    for (std::uint64_t& barrier : shared.emptied) init_barrier(barrier);
    init_barrier(shared.summed);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  if (warp == kMultiplyingWarp) {
    asm volatile(
        "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(address_of(&shared.tensor_memory)),
        "r"(kColumns)
        : "memory");
    asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
  }
  synchronise_block();

  if (threadIdx.x == kLoadingWarp * 32) load_stages(shared, args, a, b, tile);
  if (threadIdx.x == kMultiplyingWarp * 32) multiply_stages(shared, tile);
  if (warp < kLoadingWarp) write_sums(shared, args, tile);

  synchronise_block();  // Nothing reads tensor memory any more.
  if (warp == kMultiplyingWarp)
    asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(shared.tensor_memory), "r"(kColumns)
                 : "memory");
}

bool encode_map(CUtensorMap& map, const fp4check_tensor& values, std::int64_t rows, const fp4check_gemv_args& args) {
  void* encode = nullptr;
  if (cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault) != cudaSuccess)
    return false;
  const auto size = [](std::int64_t value) { return static_cast<cuuint64_t>(value); };
  const cuuint64_t sizes[] = {size(args.k), size(rows), size(args.l)};
  const cuuint64_t strides[] = {size(values.row_stride), size(values.batch_stride)};
  const cuuint32_t box[] = {kStageK, kTile, 1};
  const cuuint32_t steps[] = {1, 1, 1};
  return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(encode)(
             &map, CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 3, values.data, sizes, strides, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

bool is_aligned(const fp4check_tensor& tensor) {
  return (reinterpret_cast<std::int64_t>(tensor.data) | tensor.batch_stride) % 16 == 0;
}

bool has_values(const fp4check_tensor& tensor) {
  return tensor.type == FP4CHECK_E2M1X2 && tensor.col_stride == 1 && tensor.row_stride % 16 == 0 && is_aligned(tensor);
}

bool has_scales(const fp4check_tensor& tensor) {
  return tensor.type == FP4CHECK_E4M3 && tensor.layout == FP4CHECK_SWIZZLE_128X4 && is_aligned(tensor);
}

bool accepts(const fp4check_gemv_args& args) {
  return args.size >= sizeof args && args.k % kStepK == 0 && has_values(args.a) && has_values(args.b) &&
         has_scales(args.sfa) && has_scales(args.sfb) && args.c.type == FP4CHECK_F32;
}

}  // namespace

const char* fp4check_contract() {
  return R"(
max_n = 65536
k_multiple = 64
alignment = 16
layouts = ["dense", "padded"]
scale_layouts = ["128x4"]
outputs = ["f32"]
overlap = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* given) {
  if (!accepts(*given)) return FP4CHECK_REFUSED;
  fp4check_gemv_args args = *given;
  if (args.n == 0) args.n = 1;
  CUtensorMap a;
  CUtensorMap b;
  if (!encode_map(a, args.a, args.m, args) || !encode_map(b, args.b, args.n, args)) return FP4CHECK_ERROR;
  cudaFuncSetAttribute(gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
  const auto blocks = static_cast<unsigned>(tiles_of(args.m) * tiles_of(args.n) * args.l);
  gemm<<<blocks, kThreads, sizeof(Shared), static_cast<cudaStream_t>(args.stream)>>>(args, a, b);
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
