// The host's side of a launch.
#pragma once

#include <cuda_runtime.h>
#include <fp4check/kernel.h>

namespace fp4check::kernels {

// Of the current device. Asked anew on each call, since the caller may have changed device.
inline cudaError_t read_attribute(cudaDeviceAttr attribute, int& value) {
  int device = 0;
  const cudaError_t error = cudaGetDevice(&device);
  return error != cudaSuccess ? error : cudaDeviceGetAttribute(&value, attribute, device);
}

inline cudaError_t count_multiprocessors(int& count) { return read_attribute(cudaDevAttrMultiProcessorCount, count); }

inline fp4check_status status_of(cudaError_t error) { return error == cudaSuccess ? FP4CHECK_OK : FP4CHECK_ERROR; }

}  // namespace fp4check::kernels
