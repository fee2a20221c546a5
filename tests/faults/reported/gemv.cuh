// The arithmetic and the plumbing that the kernels in this folder share, so that each file holds only its idiom.
// -DFAULT=1 builds a file's faulty form and -DFAULT=0 its mended one. Nothing in this header depends on which.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>

#ifndef FAULT
#define FAULT 0
#endif

namespace reported {

using Args = fp4check_gemv_args;
using Index = std::int64_t;

constexpr bool kFault = FAULT != 0;
constexpr int kBlockSize = 16;  // Elements that share one scale.
constexpr int kBlockBytes = kBlockSize / 2;
constexpr int kLanes = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFFU;
constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kLanes;
constexpr int kParts = 4;  // Of K, where it is split.
constexpr Index kMaxGrid = 4096;
constexpr Index kNoLimit = INT64_MAX;

// One source for the contract's text and for the refusals, so that they cannot disagree.
struct Limits {
  Index max_m = kNoLimit;
  Index max_k = kNoLimit;
  Index max_l = kNoLimit;
  Index max_n = 1;
  Index k_multiple = kBlockSize;
  Index alignment = 1;
  bool overlap = false;
};

// For kernels whose workspace grows with the outputs: it must fit beside any tensors.
constexpr Limits kScratchLimits{.max_m = 1 << 18, .max_l = 16};
constexpr Limits kOverlapLimits{.max_m = 1 << 18, .max_l = 16, .overlap = true};
// For kernels whose workspace is a static array.
constexpr Limits kStaticLimits{.max_m = 1 << 14, .max_l = 8};
constexpr Index kStaticOutputs = kStaticLimits.max_m * kStaticLimits.max_l;

inline std::string contract_text(const Limits& limits) {
  std::string text = R"(device = "cuda"
accumulate = "fp32"
layouts = ["dense", "padded"]
scale_layouts = ["linear"]
)";
  const auto add = [&text](const char* key, Index value) {
    if (value != kNoLimit) text += std::string(key) + " = " + std::to_string(value) + "\n";
  };
  add("max_m", limits.max_m);
  add("max_k", limits.max_k);
  add("max_l", limits.max_l);
  add("max_n", limits.max_n);
  add("k_multiple", limits.k_multiple);
  add("alignment", limits.alignment);
  if (limits.overlap) text += "overlap = true\n";
  return text;
}

// Static, so that two kernels in one process do not share the text.
[[maybe_unused]] static const char* contract(const Limits& limits) {
  static const std::string kText = contract_text(limits);
  return kText.c_str();
}

inline bool is_row_major(const fp4check_tensor& tensor, fp4check_type type) {
  return tensor.data != nullptr && tensor.type == type && tensor.layout == FP4CHECK_LINEAR && tensor.col_stride == 1 &&
         tensor.row_stride >= 0 && tensor.batch_stride >= 0;
}

// The stride of an axis of length 1 is never used, so it may be anything.
inline bool is_aligned(const fp4check_tensor& tensor, Index rows, Index batches, Index alignment) {
  return reinterpret_cast<std::uintptr_t>(tensor.data) % alignment == 0 &&
         (rows == 1 || tensor.row_stride % alignment == 0) && (batches == 1 || tensor.batch_stride % alignment == 0);
}

// The caller's arguments with n filled in, or nothing if they are outside the contract.
inline std::optional<Args> admit(const Args* given, const Limits& limits) {
  if (given == nullptr || given->size < offsetof(Args, n)) return std::nullopt;
  Args args{};
  std::memcpy(&args, given, std::min<std::size_t>(given->size, sizeof args));
  if (args.n == 0) args.n = 1;
  const bool sizes = args.m >= 1 && args.m <= limits.max_m && args.k >= 1 && args.k <= limits.max_k && args.l >= 1 &&
                     args.l <= limits.max_l && args.n >= 1 && args.n <= limits.max_n && args.k % limits.k_multiple == 0;
  const bool inputs = is_row_major(args.a, FP4CHECK_E2M1X2) && is_row_major(args.sfa, FP4CHECK_E4M3) &&
                      is_row_major(args.b, FP4CHECK_E2M1X2) && is_row_major(args.sfb, FP4CHECK_E4M3) &&
                      is_aligned(args.a, args.m, args.l, limits.alignment) &&
                      is_aligned(args.b, args.n, args.l, limits.alignment);
  const bool output = args.c.data != nullptr && args.c.layout == FP4CHECK_LINEAR &&
                      (args.c.type == FP4CHECK_F16 || args.c.type == FP4CHECK_BF16 || args.c.type == FP4CHECK_F32);
  if (!sizes || !inputs || !output) return std::nullopt;
  return args;
}

inline int status() { return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR; }

// Calls `launch` if the arguments are inside the contract. It returns false to give up, as when memory runs out.
template <typename Launch>
int run(const Args* given, const Limits& limits, Launch launch) {
  const std::optional<Args> args = admit(given, limits);
  if (!args) return FP4CHECK_REFUSED;
  const bool launched = launch(*args, static_cast<cudaStream_t>(args->stream));
  const int result = status();
  return launched ? result : FP4CHECK_ERROR;
}

__host__ __device__ constexpr Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }
__host__ __device__ constexpr Index lesser(Index left, Index right) { return left < right ? left : right; }
// Outputs are numbered by batch, then token, then row.
__host__ __device__ inline Index outputs(const Args& args) { return args.m * args.n * args.l; }
__host__ __device__ inline Index blocks(const Args& args) { return args.k / kBlockSize; }
// A tile is one output for each warp of a thread block.
__host__ __device__ inline Index tiles(const Args& args) { return ceil_div(outputs(args), kWarps); }

// For kernels that stride over the grid.
inline unsigned grid_for(Index count, Index each) {
  return static_cast<unsigned>(lesser(ceil_div(count, each), kMaxGrid));
}

// One thread block for each part of each tile.
inline dim3 tile_grid(const Args& args) { return {static_cast<unsigned>(tiles(args)), kParts}; }

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &capture);
  return capture != cudaStreamCaptureStatusNone;
}

// Memory for one call, allocated and freed in stream order. In a graph it belongs to the graph.
template <typename T>
class Scratch {
 public:
  Scratch(Index count, cudaStream_t stream) : bytes_(count * sizeof(T)), stream_(stream) {
    if (cudaMallocAsync(&data_, bytes_, stream_) != cudaSuccess) data_ = nullptr;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { free(); }

  explicit operator bool() const { return data_ != nullptr; }
  T* get() const { return data_; }
  void zero() const { cudaMemsetAsync(data_, 0, bytes_, stream_); }
  void free() {
    if (data_ != nullptr) cudaFreeAsync(data_, stream_);
    data_ = nullptr;
  }

 private:
  T* data_ = nullptr;
  std::size_t bytes_;
  cudaStream_t stream_;
};

// Memory that outlives the call. A capture forbids cudaMalloc unless the thread is in relaxed mode.
template <typename T>
T* allocate_lasting(Index count) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  T* data = nullptr;
  if (cudaMalloc(&data, count * sizeof(T)) != cudaSuccess) data = nullptr;
  cudaThreadExchangeStreamCaptureMode(&mode);
  return data;
}

struct SideStream {
  cudaStream_t stream = nullptr;
  cudaEvent_t forked = nullptr;
  cudaEvent_t joined = nullptr;
};

// One for each stream of the caller, since a side stream stays in a capture until that ends.
inline const SideStream& fork_from(cudaStream_t stream) {
  thread_local std::map<cudaStream_t, SideStream> sides;
  SideStream& side = sides[stream];
  if (side.stream == nullptr) {
    cudaStreamCreateWithFlags(&side.stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&side.forked, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&side.joined, cudaEventDisableTiming);
  }
  cudaEventRecord(side.forked, stream);
  cudaStreamWaitEvent(side.stream, side.forked);
  return side;
}

inline void join(const SideStream& side, cudaStream_t stream) {
  cudaEventRecord(side.joined, side.stream);
  cudaStreamWaitEvent(stream, side.joined);
}

// The kernel may start before the one ahead of it in the stream has ended.
template <typename... Parameters, typename... Values>
void launch_dependent(void (*kernel)(Parameters...), unsigned grid, cudaStream_t stream, Values... values) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{
      .gridDim = grid, .blockDim = kThreads, .stream = stream, .attrs = &attribute, .numAttrs = 1};
  cudaLaunchKernelEx(&config, kernel, values...);
}

// The largest grid that a cooperative launch takes.
template <typename Kernel>
Index resident_blocks(Kernel kernel) {
  int device = 0;
  int processors = 0;
  int each = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, kThreads, 0);
  return Index{processors} * each;
}

__device__ inline int lane() { return static_cast<int>(threadIdx.x % kLanes); }
__device__ inline int warp() { return static_cast<int>(threadIdx.x / kLanes); }
__device__ inline Index grid_warp() { return Index{blockIdx.x} * kWarps + warp(); }
__device__ inline Index grid_warps() { return Index{gridDim.x} * kWarps; }
__device__ inline Index grid_thread() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index grid_threads() { return Index{gridDim.x} * blockDim.x; }

__device__ inline float decode_value(int code) {
  const unsigned twice = 0xC8643210U >> (4 * (code & 7)) & 15;  // A nibble each for 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
  return static_cast<float>(twice) * (code < 8 ? 0.5F : -0.5F);
}

__device__ inline float decode_scale(std::uint8_t code) {
  return __half2float(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3));
}

__device__ inline float value_at(const std::uint8_t* packed, Index element) {
  return decode_value(packed[element / 2] >> (element % 2 * 4) & 15);
}

__device__ inline std::uint8_t* row_of(const fp4check_tensor& tensor, Index row, Index batch) {
  return static_cast<std::uint8_t*>(tensor.data) + row * tensor.row_stride + batch * tensor.batch_stride;
}

// What one output reads.
struct Rows {
  const std::uint8_t* a;
  const std::uint8_t* sfa;
  const std::uint8_t* b;
  const std::uint8_t* sfb;
};

__device__ inline Rows rows_of(const Args& args, Index output) {
  const Index row = output % args.m;
  const Index token = output / args.m % args.n;
  const Index batch = output / args.m / args.n;
  return {row_of(args.a, row, batch), row_of(args.sfa, row, batch), row_of(args.b, token, batch),
          row_of(args.sfb, token, batch)};
}

__device__ inline void store(const Args& args, Index output, float sum) {
  const Index token = output / args.m % args.n;
  void* place = row_of(args.c, output % args.m, output / args.m / args.n) + token * args.c.col_stride;
  const float result = args.alpha * sum;
  if (args.c.type == FP4CHECK_F16) {
    *static_cast<__half*>(place) = __float2half(result);
  } else if (args.c.type == FP4CHECK_BF16) {
    *static_cast<__nv_bfloat16*>(place) = __float2bfloat16(result);
  } else {
    *static_cast<float*>(place) = result;
  }
}

__device__ inline float block_dot(const std::uint8_t* a, const std::uint8_t* b) {
  float sum = 0;
  for (int i = 0; i < kBlockBytes; ++i) {
    sum += decode_value(a[i] & 15) * decode_value(b[i] & 15) + decode_value(a[i] >> 4) * decode_value(b[i] >> 4);
  }
  return sum;
}

__device__ inline float block_scale(const Rows& rows, Index block) {
  return decode_scale(rows.sfa[block]) * decode_scale(rows.sfb[block]);
}

// One thread's share: the blocks first, first + step and so on, below end.
__device__ inline float thread_dot(const Rows& rows, Index first, Index end, Index step) {
  float sum = 0;
  for (Index block = first; block < end; block += step) {
    sum += block_scale(rows, block) * block_dot(rows.a + block * kBlockBytes, rows.b + block * kBlockBytes);
  }
  return sum;
}

// An element of a batch's only token, with its scale. The product is exact.
__device__ inline float token_element(const Args& args, Index batch, Index element) {
  return value_at(row_of(args.b, 0, batch), element) * decode_scale(row_of(args.sfb, 0, batch)[element / kBlockSize]);
}

// As thread_dot, for a token that token_element has decoded.
__device__ inline float decoded_dot(const Rows& rows, const float* token, Index first, Index end, Index step) {
  float sum = 0;
  for (Index block = first; block < end; block += step) {
    float dot = 0;
    for (int i = 0; i < kBlockSize; ++i) {
      dot += value_at(rows.a + block * kBlockBytes, i) * token[block * kBlockSize + i];
    }
    sum += decode_scale(rows.sfa[block]) * dot;
  }
  return sum;
}

__device__ inline float warp_sum(float value) {
  for (int offset = kLanes / 2; offset > 0; offset /= 2) value += __shfl_xor_sync(kAllLanes, value, offset);
  return value;
}

// Adds one value from each warp. The first barrier lets calls follow each other.
__device__ inline float sum_of_warps(float value) {
  __shared__ float sums[kWarps];
  __syncthreads();
  if (lane() == 0) sums[warp()] = value;
  __syncthreads();
  float sum = 0;
  for (const float each : sums) sum += each;
  return sum;
}

// One part of an output's sum, by a whole warp. A part may be empty.
__device__ inline float warp_dot(const Args& args, Index output, Index part = 0, Index parts = 1) {
  const Index first = blocks(args) * part / parts;
  const Index end = blocks(args) * (part + 1) / parts;
  return warp_sum(thread_dot(rows_of(args, output), first + lane(), end, kLanes));
}

__device__ inline void compute_output(const Args& args, Index output) {
  const float sum = warp_dot(args, output);
  if (lane() == 0) store(args, output, sum);
}

// The two halves of split K, each over a whole grid. An output's parts lie side by side.
template <int Parts = kParts>
__device__ void write_parts(const Args& args, float* parts) {
  for (Index slot = grid_warp(); slot < outputs(args) * Parts; slot += grid_warps()) {
    const float sum = warp_dot(args, slot / Parts, slot % Parts, Parts);
    if (lane() == 0) parts[slot] = sum;
  }
}

template <int Parts = kParts>
__device__ void add_parts(const Args& args, const float* parts, Index first, Index end, Index step) {
  for (Index output = first; output < end; output += step) {
    float sum = 0;
    for (int part = 0; part < Parts; ++part) sum += parts[output * Parts + part];
    store(args, output, sum);
  }
}

template <int Parts>
static __global__ void write_parts_kernel(const Args args, float* parts) {
  write_parts<Parts>(args, parts);
}

template <int Parts>
static __global__ void add_parts_kernel(const Args args, const float* parts) {
  add_parts<Parts>(args, parts, grid_thread(), outputs(args), grid_threads());
}

template <int Parts = kParts>
static void launch_add_parts(const Args& args, const float* parts, cudaStream_t stream) {
  add_parts_kernel<Parts><<<grid_for(outputs(args), kThreads), kThreads, 0, stream>>>(args, parts);
}

template <int Parts = kParts>
static void launch_split_k(const Args& args, float* parts, cudaStream_t stream) {
  write_parts_kernel<Parts><<<grid_for(outputs(args) * Parts, kWarps), kThreads, 0, stream>>>(args, parts);
  launch_add_parts<Parts>(args, parts, stream);
}

// The same two halves for one thread block of a tile_grid.
__device__ inline void write_tile_part(const Args& args, float* parts) {
  if (grid_warp() >= outputs(args)) return;
  const float sum = warp_dot(args, grid_warp(), blockIdx.y, kParts);
  if (lane() == 0) parts[grid_warp() * kParts + blockIdx.y] = sum;
}

__device__ inline void add_tile_parts(const Args& args, const float* parts) {
  const Index first = Index{blockIdx.x} * kWarps;
  add_parts(args, parts, first + threadIdx.x, lesser(first + kWarps, outputs(args)), kThreads);
}

// Thread 0 calls `is_last`, an atomic on a counter. The block's earlier writes are visible to whoever is last.
template <typename IsLast>
__device__ bool arrive(IsLast is_last) {
  bool last = false;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    last = is_last();
    __threadfence();
  }
  return __syncthreads_or(last) != 0;
}

}  // namespace reported
