// `tokens`: NVFP4 or MXFP4 weights as a checkpoint stores them, times fp16 or bf16 tokens, on tensor cores.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "common/arguments.hpp"
#include "common/batches.hpp"
#include "common/launch.cuh"
#include "tokens/kernel.cuh"
#include "tokens/plan.cuh"
#include "tokens/products.cuh"

namespace fp4check::kernels::tokens {
namespace {

using Kernel = void (*)(Plan);

template <typename Product>
Kernel kernel_for(Path path) {
  if (path == Path::kAnyLayout) return tokens_gemv<Product, 1, false>;
  return path == Path::kOnePanel ? tokens_gemv<Product, 1, true> : tokens_gemv<Product, 2, true>;
}

Kernel choose_kernel(const fp4check_gemv_args& args, Path path) {
  const bool is_f16 = args.b.type == FP4CHECK_F16;
  if (args.sfa.type == FP4CHECK_E4M3) return is_f16 ? kernel_for<Nvfp4<F16>>(path) : kernel_for<Nvfp4<Bf16>>(path);
  return is_f16 ? kernel_for<Mxfp4<F16>>(path) : kernel_for<Mxfp4<Bf16>>(path);
}

bool is_supported(const fp4check_gemv_args& args) {
  return args.a.type == FP4CHECK_E2M1X2 && (args.b.type == FP4CHECK_F16 || args.b.type == FP4CHECK_BF16) &&
         args.m <= std::numeric_limits<int>::max();
}

fp4check_gemv_args with_tokens(fp4check_gemv_args args, std::int64_t first, std::int64_t most) {
  args.b.data = static_cast<std::uint8_t*>(args.b.data) + first * args.b.row_stride;
  args.c.data = output_address(args.c, 0, 0, first);
  args.n = std::min(args.n - first, most);
  return args;
}

cudaError_t launch(const fp4check_gemv_args& args) {
  int multiprocessors = 0;
  int shared_limit = 0;
  cudaError_t error = count_multiprocessors(multiprocessors);
  if (error == cudaSuccess) error = read_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, shared_limit);
  if (error != cudaSuccess) return error;

  const Path path = path_for(args);
  const Kernel kernel = choose_kernel(args, path);
  error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_limit);
  if (error != cudaSuccess) return error;

  return launch_in_slices(args, [&](const fp4check_gemv_args& slice) {
    const std::int64_t most = kMaxGridSide * set_tokens(path);
    for (std::int64_t first = 0; first < slice.n; first += most) {
      const Launch launch = plan_launch(with_tokens(slice, first, most), path, multiprocessors, shared_limit);
      kernel<<<launch.grid, launch.block, launch.shared_bytes, static_cast<cudaStream_t>(args.stream)>>>(launch.plan);
    }
  });
}

}  // namespace
}  // namespace fp4check::kernels::tokens

const char* fp4check_contract() {
  return R"(
operands = [["nvfp4", "f16"], ["nvfp4", "bf16"], ["mxfp4", "f16"], ["mxfp4", "bf16"]]
max_n = 16777216
scale_exponents = [-127, 127]
nan_scales = true
signed_scales = true
overlap = true
)";
}

int fp4check_gemv(const fp4check_gemv_args* args) {
  using namespace fp4check::kernels;
  const auto valid = read_arguments(args);
  return valid && tokens::is_supported(*valid) ? status_of(tokens::launch(*valid)) : FP4CHECK_REFUSED;
}
