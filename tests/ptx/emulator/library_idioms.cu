// Sound uses of NVIDIA's libraries, which the race checks must not accuse. M picks how terms are added up.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <fp4check/kernel.h>

#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace {

namespace cg = cooperative_groups;

using Sum = unsigned long long;  // In units of 2^-20, so that any order of additions is exact.
constexpr int kThreads = 64, kSplits = 3;

// All start as zeros. Each output has `width` terms and kSplits partial sums.
struct Workspace {
  int outputs, width;
  Sum *terms, *partials, *sums;
  unsigned* tickets;
};

__device__ int byte_of(const fp4check_tensor& t, int64_t row, int64_t column, int64_t batch) {
  return static_cast<const uint8_t*>(t.data)[row * t.row_stride + column * t.col_stride + batch * t.batch_stride];
}

__device__ int halves_of(int code) {
  return static_cast<int>(0xC8643210U >> 4 * (code & 7) & 15) * (code & 8 ? -1 : 1);
}
__device__ int64_t steps_of(int scale) { return scale < 8 ? scale : (8 + scale % 8) << (scale / 8 - 1); }

__global__ void multiply(fp4check_gemv_args p, Workspace w) {
  const int index = static_cast<int>(blockIdx.x * kThreads + threadIdx.x);
  if (index >= w.outputs * w.width) return;
  const int64_t group = index % w.width, row = index / w.width % p.m, batch = index / w.width / p.m;
  int64_t sum = 0;
  for (int64_t column = 8 * group; column < 8 * group + 8; ++column) {
    const int a = byte_of(p.a, row, column, batch), b = byte_of(p.b, 0, column, batch);
    sum += halves_of(a) * halves_of(b) + halves_of(a >> 4) * halves_of(b >> 4);
  }
  w.terms[index] = sum * steps_of(byte_of(p.sfa, row, group, batch)) * steps_of(byte_of(p.sfb, 0, group, batch));
}

__global__ void store(fp4check_gemv_args p, Workspace w) {
  const int64_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= w.outputs) return;
  char* at = static_cast<char*>(p.c.data) + index % p.m * p.c.row_stride + index / p.m * p.c.batch_stride;
  *reinterpret_cast<float*>(at) = static_cast<float>(static_cast<int64_t>(w.sums[index])) * 0x1p-20F;
}

// For thread 0, the sum of the terms that fall to this block.
template <cub::BlockReduceAlgorithm kAlgorithm = cub::BLOCK_REDUCE_WARP_REDUCTIONS>
__device__ Sum block_sum(const Workspace& w, unsigned output, unsigned split = 0, unsigned splits = 1) {
  using Reduce = cub::BlockReduce<Sum, kThreads, kAlgorithm>;
  __shared__ typename Reduce::TempStorage storage;
  Sum own = 0;
  for (unsigned i = threadIdx.x * splits + split; i < w.width; i += kThreads * splits)
    own += w.terms[output * w.width + i];
  __syncthreads();
  return Reduce(storage).Sum(own);
}

__global__ void rake(Workspace w) {
  const Sum sum = block_sum<cub::BLOCK_REDUCE_RAKING>(w, blockIdx.x);
  if (threadIdx.x == 0) w.sums[blockIdx.x] = sum;
}

__global__ void subtract_prefixes(Workspace w) {
  const unsigned end = (blockIdx.x + 1) * w.width;
  w.sums[blockIdx.x] = w.terms[end - 1] - (blockIdx.x == 0 ? 0 : w.terms[end - 1 - w.width]);
}

__global__ void meet_in_grid(Workspace w) {
  const auto tile = cg::tiled_partition<kThreads>(cg::this_thread_block());
  for (int output = 0; output < w.outputs; ++output) {
    if (const Sum sum = block_sum(w, output, blockIdx.x, kSplits); threadIdx.x == 0) w.partials[blockIdx.x] = sum;
    cg::this_grid().sync();
    const Sum sum = cg::reduce(tile, threadIdx.x < kSplits ? w.partials[threadIdx.x] : 0, cg::plus<Sum>());
    if (threadIdx.x == 0 && blockIdx.x == output % kSplits) w.sums[output] = sum;
    cg::this_grid().sync();
  }
}

__global__ void take_turns(Workspace w) {
  const Sum sum = block_sum(w, blockIdx.y, blockIdx.x, kSplits);
  if (threadIdx.x != 0) return;
  const cuda::atomic_ref<unsigned, cuda::thread_scope_device> turn(w.tickets[blockIdx.y]);
  while (turn.load(cuda::memory_order_acquire) != blockIdx.x) __nanosleep(20);
  w.sums[blockIdx.y] += sum;
  turn.store(blockIdx.x + 1, cuda::memory_order_release);
}

// As in NVIDIA's threadFenceReduction sample, no fence follows the ticket.
__global__ void retire(Workspace w) {
  __shared__ bool is_last;
  const Sum sum = block_sum(w, blockIdx.y, blockIdx.x, kSplits);
  if (threadIdx.x == 0) w.partials[blockIdx.y * kSplits + blockIdx.x] = sum;
  __threadfence();
  if (threadIdx.x == 0) is_last = atomicAdd(w.tickets, 1) == gridDim.y * kSplits - 1;
  __syncthreads();
  if (!is_last) return;
  for (unsigned output = threadIdx.x; output < w.outputs; output += kThreads) {
    for (int split = 0; split < kSplits; ++split) w.sums[output] += w.partials[output * kSplits + split];
  }
  if (threadIdx.x == 0) *w.tickets = 0;
}

// A row has an even number of terms.
__device__ auto bytes_from(const Workspace& w, int first) {
  return cuda::aligned_size_t<16>(min(kThreads, w.width - first) * sizeof(Sum));
}

// Clang refuses a shared variable that has a constructor.
template <typename Object>
__device__ Object& in_shared_memory() {
  __shared__ alignas(Object) unsigned char bytes[sizeof(Object)];
  return *reinterpret_cast<Object*>(bytes);
}

__global__ void await_barrier(Workspace w) {
  __shared__ alignas(16) Sum tile[kThreads];
  auto& barrier = in_shared_memory<cuda::barrier<cuda::thread_scope_block>>();
  const auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, kThreads);
  block.sync();
  for (int first = 0; first < w.width; first += kThreads) {
    cuda::memcpy_async(block, tile, &w.terms[blockIdx.x * w.width + first], bytes_from(w, first), barrier);
    barrier.arrive_and_wait();
    const Sum term = first + threadIdx.x < w.width ? tile[threadIdx.x] : 0;
    barrier.arrive_and_wait();
    atomicAdd(&w.sums[blockIdx.x], term);
  }
}

__global__ void fill_pipeline(Workspace w) {
  __shared__ alignas(16) Sum stages[2][kThreads];
  auto& state = in_shared_memory<cuda::pipeline_shared_state<cuda::thread_scope_block, 2>>();
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int first = 0, next = 0; first < w.width; first += kThreads) {
    for (; next < min(w.width, first + 2 * kThreads); next += kThreads) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[next / kThreads % 2], &w.terms[blockIdx.x * w.width + next], bytes_from(w, next),
                         pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    if (first + threadIdx.x < w.width) atomicAdd(&w.sums[blockIdx.x], stages[first / kThreads % 2][threadIdx.x]);
    pipeline.consumer_release();
  }
}

// CUB's functions first say how much storage they need.
template <typename Algorithm>
void run_with_storage(cudaStream_t stream, const Algorithm& algorithm) {
  void* storage = nullptr;
  size_t bytes = 0;
  algorithm(storage, bytes);
  cudaMallocAsync(&storage, bytes, stream);
  algorithm(storage, bytes);
  cudaFreeAsync(storage, stream);
}

void add_up(Workspace w, int64_t choice, cudaStream_t stream) {
  const dim3 split_grid(kSplits, w.outputs);
  void* arguments = &w;
  switch (choice % 8) {
    case 0: rake<<<w.outputs, kThreads, 0, stream>>>(w); break;
    case 1: cudaLaunchCooperativeKernel(meet_in_grid, kSplits, kThreads, &arguments, 0, stream); break;
    case 2: take_turns<<<split_grid, kThreads, 0, stream>>>(w); break;
    case 3: retire<<<split_grid, kThreads, 0, stream>>>(w); break;
    case 4: await_barrier<<<w.outputs, kThreads, 0, stream>>>(w); break;
    case 5: fill_pipeline<<<w.outputs, kThreads, 0, stream>>>(w); break;
    case 6:
      run_with_storage(stream, [&](void* storage, size_t& bytes) {
        cub::DeviceScan::InclusiveSum(storage, bytes, w.terms, w.outputs * w.width, stream);
      });
      subtract_prefixes<<<w.outputs, 1, 0, stream>>>(w);
      break;
    default:
      for (int output = 0; output < w.outputs; ++output) {
        run_with_storage(stream, [&](void* storage, size_t& bytes) {
          cub::DeviceReduce::Sum(storage, bytes, &w.terms[std::ptrdiff_t{output} * w.width], &w.sums[output], w.width,
                                 stream);
        });
      }
  }
}

}  // namespace

const char* fp4check_contract() {
  return "k_multiple = 32\nmax_m = 16\nmax_k = 262144\nmax_l = 4\nscale_layouts = ['linear']\noutputs = ['f32']\nalpha "
         "= false";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  const fp4check_gemv_args& p = *args;
  if (p.k % 32 != 0 || p.m > 16 || p.k > 262144 || p.l > 4 || p.sfa.layout != FP4CHECK_LINEAR ||
      p.sfb.layout != FP4CHECK_LINEAR || p.c.type != FP4CHECK_F32 || p.alpha != 1)
    return FP4CHECK_REFUSED;
  auto* stream = static_cast<cudaStream_t>(p.stream);
  Workspace w{static_cast<int>(p.m * p.l), static_cast<int>(p.k / 16), nullptr, nullptr, nullptr, nullptr};
  const auto outputs = static_cast<size_t>(w.outputs);
  const size_t terms = (outputs * w.width + 15) / 16 * 16;  // No cache line holds both terms and partial sums.
  const size_t bytes = sizeof(Sum) * (terms + outputs * (kSplits + 2));
  cudaMallocAsync(&w.terms, bytes, stream);
  cudaMemsetAsync(w.terms, 0, bytes, stream);
  w.partials = w.terms + terms;
  w.sums = w.partials + outputs * kSplits;
  w.tickets = reinterpret_cast<unsigned*>(w.sums + w.outputs);
  multiply<<<w.outputs * w.width / kThreads + 1, kThreads, 0, stream>>>(p, w);
  add_up(w, p.m, stream);
  store<<<w.outputs / kThreads + 1, kThreads, 0, stream>>>(p, w);
  cudaFreeAsync(w.terms, stream);
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
