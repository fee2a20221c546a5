// A sound CUDA kernel to copy. Check it with: fp4check check examples/kernel.cu
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace {

constexpr int kBlockSize = 16;  // Elements that share one scale.
constexpr int kBlockBytes = kBlockSize / 2;
constexpr int kLanes = 16;  // Threads that share one row.
constexpr unsigned kLaneMask = (1U << kLanes) - 1;
constexpr std::int64_t kMaxGrid = 1 << 16;

__device__ float decode_value(int code) {
  const unsigned twice = 0xC8643210U >> (4 * (code & 7)) & 15;  // A nibble each for 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
  return static_cast<float>(twice) * (code < 8 ? 0.5F : -0.5F);
}

// To fp32 at once: the product of two scales can overflow fp16.
__device__ float decode_scale(std::uint8_t code) { return __half2float(__nv_cvt_fp8_to_halfraw(code, __NV_E4M3)); }

__device__ std::uint8_t* row_of(const fp4check_tensor& tensor, std::int64_t row, std::int64_t batch) {
  return static_cast<std::uint8_t*>(tensor.data) + row * tensor.row_stride + batch * tensor.batch_stride;
}

__device__ float block_dot(const std::uint8_t* a, const std::uint8_t* b) {
  float sum = 0;
  for (int i = 0; i < kBlockBytes; ++i) {
    sum += decode_value(a[i] & 15) * decode_value(b[i] & 15) + decode_value(a[i] >> 4) * decode_value(b[i] >> 4);
  }
  return sum;
}

__device__ float dot_row(const fp4check_gemv_args& args, std::int64_t row, std::int64_t batch) {
  const std::uint8_t* a = row_of(args.a, row, batch);
  const std::uint8_t* b = row_of(args.b, 0, batch);
  const std::uint8_t* sfa = row_of(args.sfa, row, batch);
  const std::uint8_t* sfb = row_of(args.sfb, 0, batch);
  float sum = 0;
  for (std::int64_t block = threadIdx.x; block < args.k / kBlockSize; block += kLanes) {
    const float scale = decode_scale(sfa[block]) * decode_scale(sfb[block]);
    sum += scale * block_dot(a + block * kBlockBytes, b + block * kBlockBytes);
  }
  for (int offset = kLanes / 2; offset > 0; offset /= 2) sum += __shfl_xor_sync(kLaneMask, sum, offset, kLanes);
  return sum;
}

__global__ void gemv(const fp4check_gemv_args args) {
  for (std::int64_t index = blockIdx.x; index < args.m * args.l; index += gridDim.x) {
    const std::int64_t row = index % args.m;
    const std::int64_t batch = index / args.m;
    const float result = args.alpha * dot_row(args, row, batch);
    if (threadIdx.x != 0) continue;
    void* output = row_of(args.c, row, batch);
    if (args.c.type == FP4CHECK_F16) {
      *static_cast<__half*>(output) = __float2half(result);
    } else {
      *static_cast<float*>(output) = result;
    }
  }
}

bool is_row_major(const fp4check_tensor& tensor, fp4check_type type) {
  return tensor.data != nullptr && tensor.type == type && tensor.layout == FP4CHECK_LINEAR && tensor.col_stride == 1 &&
         tensor.row_stride >= 0 && tensor.batch_stride >= 0;
}

// The contract below, as code: what it leaves out is refused, never answered wrongly.
bool accepts(const fp4check_gemv_args* args) {
  if (args == nullptr || args->size < offsetof(fp4check_gemv_args, n)) return false;
  if (args->size >= sizeof *args && args->n > 1) return false;
  if (args->m < 1 || args->l < 1 || args->k < 1 || args->k % kBlockSize != 0) return false;
  return is_row_major(args->a, FP4CHECK_E2M1X2) && is_row_major(args->sfa, FP4CHECK_E4M3) &&
         is_row_major(args->b, FP4CHECK_E2M1X2) && is_row_major(args->sfb, FP4CHECK_E4M3) && args->c.data != nullptr &&
         args->c.layout == FP4CHECK_LINEAR && (args->c.type == FP4CHECK_F16 || args->c.type == FP4CHECK_F32);
}

}  // namespace

// Keys that are left out keep their widest values.
const char* fp4check_contract() {
  return R"(
device = "cuda"
accumulate = "fp32"
k_multiple = 16
layouts = ["dense", "padded"]
scale_layouts = ["linear"]
outputs = ["f16", "f32"]
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  if (!accepts(args)) return FP4CHECK_REFUSED;
  const auto grid = static_cast<unsigned>(std::min(args->m * args->l, kMaxGrid));
  gemv<<<grid, kLanes, 0, static_cast<cudaStream_t>(args->stream)>>>(*args);
  return cudaGetLastError() == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}
