// Launches a kernel whose grid has the batches on its y axis, which is too short for some problems.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <cstdint>

namespace fp4check::kernels {

inline constexpr std::int64_t kMaxGridSide = 65535;

// Calls `launch` with arguments of at most kMaxGridSide batches, until all are done or a launch has failed.
template <typename Launch>
cudaError_t launch_in_slices(const fp4check_gemv_args& args, Launch launch) {
  cudaError_t error = cudaSuccess;
  for (std::int64_t first = 0; first < args.l && error == cudaSuccess; first += kMaxGridSide) {
    fp4check_gemv_args slice = args;
    slice.l = std::min(args.l - first, kMaxGridSide);
    for (fp4check_tensor* tensor : {&slice.a, &slice.b, &slice.sfa, &slice.sfb, &slice.c}) {
      if (tensor->data != nullptr)
        tensor->data = static_cast<std::uint8_t*>(tensor->data) + first * tensor->batch_stride;
    }
    launch(slice);
    error = cudaGetLastError();
  }
  return error;
}

}  // namespace fp4check::kernels
