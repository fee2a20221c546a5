// The planted GPU kernels: faults of streams, graphs, barriers and loads, and sound kernels beside them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>

#include "tests/faults/catalogue.hpp"
#include "tests/faults/family/catalogue.hpp"
#include "tests/faults/operands.hpp"

namespace fp4check::planted {
namespace {

constexpr int kThreads = 128;
constexpr int kWarp = 32;
constexpr Index kMaxGrid = 65535;

enum class Flaw { kNone, kNoBarrier, kUnwrittenShared, kOverRead, kMisalignedLoad, kHang };

__device__ float block_term(const Args& args, Index row, Index batch, Index block, Flaw flaw) {
  const Index count = elements_in(block, args.k);
  const std::uint8_t* first = address(args.a, row, block * kBlockBytes, batch);
  const bool one_load = flaw == Flaw::kMisalignedLoad && args.a.col_stride == 1 && count == kBlock;
  const Codes a =
      one_load ? *reinterpret_cast<const volatile Codes*>(first) : gather_codes(first, args.a.col_stride, count);
  const Codes b = gather_codes(address(args.b, 0, block * kBlockBytes, batch), args.b.col_stride, count);
  if (flaw == Flaw::kOverRead) {
    [[maybe_unused]] const Codes next = *reinterpret_cast<const volatile Codes*>(first + kBlockBytes);
  }
  int quarters = 0;
  for (Index j = 0; j < kBlock; ++j) quarters += halves(a, j) * halves(b, j);
  const Index tiles = ceil_div(args.k, 4 * kBlock);
  return static_cast<float>(quarters) / 4 * decode_scale(*scale_address(args.sfa, row, block, batch, tiles)) *
         decode_scale(*scale_address(args.sfb, 0, block, batch, tiles));
}

__device__ void store(const Args& args, Index row, Index batch, float sum) {
  void* output = address(args.c, row, 0, batch);
  const float value = sum * args.alpha;
  switch (args.c.type) {
    case FP4CHECK_F16: *static_cast<__half*>(output) = __float2half_rn(value); break;
    case FP4CHECK_BF16: *static_cast<__nv_bfloat16*>(output) = __float2bfloat16_rn(value); break;
    default: *static_cast<float*>(output) = value;
  }
}

// A thread block an output. Its last thread, which has the least other work, adds up the partial sums.
__global__ void gemv_by_thread_block(Args args, Flaw flaw) {
  __shared__ volatile float partials[kThreads];
  const Index blocks = block_count(args);
  for (Index batch = blockIdx.y; batch < args.l; batch += gridDim.y) {
    for (Index row = blockIdx.x; row < args.m; row += gridDim.x) {
      if (flaw != Flaw::kUnwrittenShared) partials[threadIdx.x] = 0;
      __syncthreads();
      float partial = 0;
      for (Index block = threadIdx.x; block < blocks; block += kThreads) {
        partial += block_term(args, row, batch, block, flaw);
      }
      if (threadIdx.x < blocks) partials[threadIdx.x] = partial;
      if (flaw != Flaw::kNoBarrier || blocks <= kThreads) __syncthreads();
      if (threadIdx.x == kThreads - 1) {
        float sum = 0;
        for (const volatile float& value : partials) sum += value;
        store(args, row, batch, sum);
      }
      // Waits for a round that no thread runs.
      while (flaw == Flaw::kHang && blocks == kThreads + 1 && partials[0] != INFINITY) __nanosleep(1000000);
      __syncthreads();
    }
  }
}

// A warp an output, from the end of the row to its start.
__global__ void gemv_by_warp(Args args) {
  for (Index output = blockIdx.x; output < args.m * args.l; output += gridDim.x) {
    const Index row = output % args.m;
    const Index batch = output / args.m;
    float sum = 0;
    for (Index block = block_count(args) - 1 - threadIdx.x; block >= 0; block -= kWarp) {
      sum += block_term(args, row, batch, block, Flaw::kNone);
    }
    for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_xor_sync(0xFFFFFFFFU, sum, step);
    if (threadIdx.x == 0) store(args, row, batch, sum);
  }
}

__global__ void copy_vector(Args args, Tensor copy) {
  for (Index byte = threadIdx.x; byte < row_bytes(args); byte += kThreads) {
    *address(copy, 0, byte, blockIdx.x) = *address(args.b, 0, byte, blockIdx.x);
  }
}

cudaStream_t stream_of(const Args& args) { return static_cast<cudaStream_t>(args.stream); }
unsigned capped(Index count) { return static_cast<unsigned>(std::min(count, kMaxGrid)); }

template <Flaw Planted = Flaw::kNone>
void launch_on(cudaStream_t stream, const Args& args) {
  gemv_by_thread_block<<<dim3(capped(args.m), capped(args.l)), kThreads, 0, stream>>>(args, Planted);
}

template <Flaw Planted>
void launch(const Args& args) {
  launch_on<Planted>(stream_of(args), args);
}

void launch_on_default_stream(const Args& args) { launch_on(cudaStreamLegacy, args); }

template <bool Waits, bool Joins>
void launch_on_side_stream(const Args& args) {
  static cudaStream_t side = nullptr;
  static cudaEvent_t inputs_ready = nullptr;
  static cudaEvent_t output_ready = nullptr;
  if (side == nullptr) {
    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&inputs_ready, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&output_ready, cudaEventDisableTiming);
  }
  cudaEventRecord(inputs_ready, stream_of(args));
  if (Waits) cudaStreamWaitEvent(side, inputs_ready);
  gemv_by_warp<<<capped(args.m * args.l), kWarp, 0, side>>>(args);
  cudaEventRecord(output_ready, side);
  if (Joins) cudaStreamWaitEvent(stream_of(args), output_ready);
}

constexpr const char* kFitsWorkspace = "max_k = 8192\nmax_l = 64";
constexpr Index kWorkspaceBytes = Index{8192 / 2} * 64;
__device__ std::uint8_t kept_workspace[kWorkspaceBytes];

// Reads b from a dense copy in `workspace`.
void launch_through(void* workspace, bool refresh, Args args) {
  if (row_bytes(args) * args.l <= kWorkspaceBytes) {
    const Tensor copy{workspace, FP4CHECK_E2M1X2, FP4CHECK_LINEAR, 0, 1, row_bytes(args)};
    if (refresh) copy_vector<<<static_cast<unsigned>(args.l), kThreads, 0, stream_of(args)>>>(args, copy);
    args.b = copy;
  }
  launch<Flaw::kNone>(args);
}

void launch_without_copy_in_graph(const Args& args) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream_of(args), &capture);
  void* workspace = nullptr;
  cudaGetSymbolAddress(&workspace, kept_workspace);
  launch_through(workspace, capture == cudaStreamCaptureStatusNone, args);
}

void launch_with_allocation(const Args& args) {
  void* workspace = nullptr;
  if (cudaMalloc(&workspace, kWorkspaceBytes) != cudaSuccess) return;
  launch_through(workspace, true, args);
  cudaDeviceSynchronize();
  cudaFree(workspace);
}

void launch_and_wait(const Args& args) {
  launch<Flaw::kNone>(args);
  cudaStreamSynchronize(stream_of(args));
}

void launch_with_uncapped_grid(const Args& args) {
  gemv_by_thread_block<<<dim3(capped(args.m), static_cast<unsigned>(args.l)), kThreads, 0, stream_of(args)>>>(
      args, Flaw::kNone);
}

struct Kernel {
  const char* name;
  void (*launch)(const Args&);
  const char* contract = "";
};

constexpr Kernel kKernels[] = {
    {"cuda_default_stream", launch_on_default_stream},
    {"cuda_side_stream_does_not_wait", launch_on_side_stream<false, true>},
    {"cuda_side_stream_not_joined", launch_on_side_stream<true, false>},
    {"cuda_b_baked_into_graph", launch_without_copy_in_graph, kFitsWorkspace},
    {"cuda_sync_breaks_capture", launch_and_wait},
    {"cuda_allocation_breaks_capture", launch_with_allocation, kFitsWorkspace},
    {"cuda_barrier_dropped", launch<Flaw::kNoBarrier>},
    {"cuda_unwritten_shared_memory", launch<Flaw::kUnwrittenShared>},
    {"cuda_l_in_grid_y", launch_with_uncapped_grid},
    {"cuda_vector_over_read", launch<Flaw::kOverRead>, "k_multiple = 16\nalignment = 8\nlayouts = [\"dense\"]"},
    {"cuda_misaligned_load", launch<Flaw::kMisalignedLoad>},
    {"cuda_hang", launch<Flaw::kHang>},
    {"sound_cuda_thread_block", launch<Flaw::kNone>},
    {"sound_cuda_side_stream", launch_on_side_stream<true, true>},
    {"sound_cuda_default_stream", launch_on_default_stream, "streams = false"},
};

}  // namespace

Entry find_cuda_kernel(std::string_view name) {
  for (const Kernel& kernel : kKernels) {
    if (name != kernel.name) continue;
    return {std::string("device = \"cuda\"\n") + kernel.contract, [&kernel](const Args& args) {
              kernel.launch(args);
              // Any call above that failed has left its error here.
              return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
            }};
  }
  if (const auto entry = family::find_cuda_kernel(name)) return *entry;
  throw std::invalid_argument("No planted GPU kernel is called " + std::string(name));
}

}  // namespace fp4check::planted
