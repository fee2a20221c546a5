// A kernel with a signature of its own, as a library would write it, and the glue that lets fp4check call it.
// It has one bug, which docs/tutorial.md finds and fixes: fp4check check examples/buggy_kernel.cu
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <cstdint>

namespace {

using Bytes = const std::uint8_t*;

constexpr int kWarp = 32;
constexpr int kLaneValues = 8;
constexpr int kStep = kWarp * kLaneValues;

__constant__ float e2m1_values[16] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};

__device__ float2 decode_pair(std::uint8_t byte) { return {e2m1_values[byte & 15], e2m1_values[byte >> 4]}; }

__device__ float decode_scale(std::uint8_t byte) { return __half2float(__nv_cvt_fp8_to_halfraw(byte, __NV_E4M3)); }

// One warp computes one output.
__global__ void gemv_kernel(__half* y, Bytes w, Bytes w_scales, Bytes x, Bytes x_scales, float alpha, int k) {
  const std::int64_t row = blockIdx.x;
  const int lane = static_cast<int>(threadIdx.x);
  float sum = 0;
  for (int step = 0; step < k / kStep; ++step) {
    const int first = step * kStep + lane * kLaneValues;
    float dot = 0;
    for (int j = first; j < first + kLaneValues; j += 2) {
      const float2 weights = decode_pair(w[(row * k + j) / 2]);
      const float2 inputs = decode_pair(x[j / 2]);
      dot += weights.x * inputs.x + weights.y * inputs.y;
    }
    sum += dot * decode_scale(w_scales[(row * k + first) / 16]) * decode_scale(x_scales[first / 16]);
  }
  for (int offset = kWarp / 2; offset > 0; offset /= 2) sum += __shfl_xor_sync(~0U, sum, offset);
  if (lane == 0) y[row] = __float2half(alpha * sum);
}

// y[n] = alpha * w[n, k] * x[k], on contiguous tensors.
cudaError_t nvfp4_gemv(__half* y, Bytes w, Bytes w_scales, Bytes x, Bytes x_scales, float alpha, int n, int k,
                       cudaStream_t stream) {
  if (k % 64 != 0) return cudaErrorInvalidValue;
  gemv_kernel<<<n, kWarp, 0, stream>>>(y, w, w_scales, x, x_scales, alpha, k);
  return cudaGetLastError();
}

}  // namespace

int fp4check_gemv(const fp4check_gemv_args* args) {
  const auto bytes = [](const fp4check_tensor& tensor) { return static_cast<Bytes>(tensor.data); };
  const cudaError_t error = nvfp4_gemv(static_cast<__half*>(args->c.data), bytes(args->a), bytes(args->sfa),
                                       bytes(args->b), bytes(args->sfb), args->alpha, static_cast<int>(args->m),
                                       static_cast<int>(args->k), static_cast<cudaStream_t>(args->stream));
  return error == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR;
}

const char* fp4check_contract() {
  return R"(
k_multiple = 64
max_l = 1
layouts = ["dense"]
scale_layouts = ["linear"]
outputs = ["f16"]
)";
}
