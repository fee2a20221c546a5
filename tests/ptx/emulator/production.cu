// One GEMV with the faults that only large sizes, call sequences or another architecture show. The environment variable
// FAULT names the one that is switched on.
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

bool has(std::string_view fault) {
  const char* chosen = std::getenv("FAULT");
  return chosen != nullptr && std::string_view(chosen).find(fault) != std::string_view::npos;
}

constexpr int kLanes = 32;

struct Work {
  fp4check_gemv_args args;
  std::int64_t k;
  bool wraps_signed, wraps_unsigned, strides, prefetches;
  float* sums;  // If not null, the results are added there.
};

__device__ float value_of(int code) {
  return static_cast<float>(0xC8643210U >> (4 * (code & 7)) & 15) * (code < 8 ? 0.5F : -0.5F);
}

__device__ float scale_of(const fp4check_tensor& scales, std::int64_t index) {
  return __half2float(__nv_cvt_fp8_to_halfraw(static_cast<const std::uint8_t*>(scales.data)[index], __NV_E4M3));
}

__device__ void load_and_drop(const void* address) {
  asm volatile("{ .reg .b32 word; ld.u32 word, [%0]; }" ::"l"(address));
}

__global__ void multiply(const Work work) {
  const fp4check_gemv_args& args = work.args;
  const std::int64_t blocks = args.k / 16, step = std::int64_t{gridDim.x} * gridDim.y;
  for (std::int64_t row = blockIdx.x + blockIdx.y; row < args.m * args.l; row += step) {
    std::int64_t offset = row * (args.k / 2);
    if (work.wraps_signed) offset = static_cast<std::int32_t>(offset);
    if (work.wraps_unsigned) offset = static_cast<std::uint32_t>(offset);
    const auto* a = reinterpret_cast<const std::uint64_t*>(static_cast<const std::uint8_t*>(args.a.data) + offset);
    const std::int64_t first_of_b = row / args.m * blocks;
    if (work.prefetches) load_and_drop(a + blocks);
    float sum = 0;
    for (std::int64_t block = threadIdx.x; block < work.k / 16; block += kLanes) {
      std::uint64_t x = a[block], y = static_cast<const std::uint64_t*>(args.b.data)[first_of_b + block];
      float dot = 0;
      for (; x != 0; x >>= 4, y >>= 4) dot += value_of(static_cast<int>(x & 15)) * value_of(static_cast<int>(y & 15));
      sum += dot * (scale_of(args.sfa, row * blocks + block) * scale_of(args.sfb, first_of_b + block));
    }
    for (int lanes = kLanes / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
    if (threadIdx.x == 0 && work.sums != nullptr) work.sums[row] += sum;
    if (threadIdx.x == 0 && work.sums == nullptr) static_cast<float*>(args.c.data)[row] = sum;
    if (!work.strides) return;
  }
}

// Leaves the sums clear for the next call.
__global__ void deliver(float* sums, float* c, std::int64_t count) {
  const std::int64_t row = blockIdx.x * std::int64_t{kLanes} + threadIdx.x;
  if (row >= count) return;
  c[row] = sums[row];
  sums[row] = 0;
}

__global__ void look_up(const float* table) { load_and_drop(table); }

float* workspace(std::size_t bytes, cudaStream_t stream) {
  static float* buffer = nullptr;
  static std::size_t capacity = 0;
  if (bytes <= capacity) return buffer;
  const bool is_first = capacity == 0;
  if (has("frees")) cudaFree(buffer);
  capacity = std::max<std::size_t>(bytes, 4096);
  cudaMalloc(&buffer, capacity);
  if (is_first || !has("cleared_once")) cudaMemsetAsync(buffer, 0, capacity, stream);
  return buffer;
}

unsigned multiprocessors() {
  static int count = 0;
  if (count == 0) cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
  return count;
}

// Stands for a table that is filled on first use.
void set_up(cudaStream_t stream) {
  static float* table = nullptr;
  if (table == nullptr) {
    cudaMalloc(&table, sizeof(float));
    cudaMemsetAsync(table, 0, sizeof(float), stream);
    if (!has("unawaited")) cudaStreamSynchronize(stream);
  }
  look_up<<<1, 1, 0, stream>>>(table);
}

int shared_bytes() {
  int limit = 0;
  cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
  if (has("rounds_shared_up")) return (limit + 2047) / 2048 * 2048 - (limit > 200'000 ? 2048 : 0);
  return has("fixed_shared") ? 150'000 : 0;
}

}  // namespace

const char* fp4check_contract() {
  static const std::string contract =
      "k_multiple = 32\nalignment = 8\nlayouts = ['dense']\nscale_layouts = ['linear']\noutputs = ['f32']\n"
      "alpha = false\noverlap = " +
      std::string(has("table") ? "true" : "false");
  return contract.c_str();
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  auto* const stream = static_cast<cudaStream_t>(args->stream);
  const std::int64_t rows = args->m * args->l;
  if (has("table")) set_up(stream);
  const bool is_tuned = has("tuned") && args->m == 28672 && args->k == 4096;
  const Work work{*args,
                  is_tuned ? args->k - 256 : args->k,
                  has("signed_offset"),
                  has("wrapped_offset"),
                  has("strides"),
                  has("prefetches"),
                  has("workspace") ? workspace(rows * sizeof(float), stream) : nullptr};
  dim3 grid(static_cast<unsigned>(std::min<std::int64_t>(rows, work.strides ? 60001 : INT32_MAX)));
  if (has("one_block")) grid.x = 1;
  if (has("persistent")) grid.x = std::min(grid.x, multiprocessors());
  if (has("byte_of_sms") && multiprocessors() > 255) return FP4CHECK_ERROR;
  if (has("rows_in_y")) grid = dim3(1, grid.x);
  if (has("tiles_in_y")) grid = dim3(1, (rows + 31) / 32 * 4);
  if (has("cut_grid")) grid.x = std::min(grid.x, 65535U);
  if (has("short_grid") && rows % 65536 == 0) grid.x = static_cast<std::uint16_t>(rows);
  const int bytes = shared_bytes();
  cudaKernel_t kernel = nullptr;
  cudaGetKernel(&kernel, multiply);
  cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes, 0);
  multiply<<<grid, kLanes, bytes, stream>>>(work);
  if (work.sums != nullptr)
    deliver<<<(rows + kLanes - 1) / kLanes, kLanes, 0, stream>>>(work.sums, static_cast<float*>(args->c.data), rows);
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
