// A tensor in the few bytes that a tuned kernel needs: each line of its parameters is a miss in the constant cache.
#pragma once

#include <fp4check/kernel.h>

#include <cstdint>

namespace fp4check::kernels {

struct Operand {
  const std::uint8_t* data;
  std::int64_t batch_stride;

  // Of the thread block's batch.
  __device__ const std::uint8_t* start() const { return data + blockIdx.y * batch_stride; }
};

inline Operand operand_of(const fp4check_tensor& tensor) {
  return {static_cast<const std::uint8_t*>(tensor.data), tensor.batch_stride};
}

}  // namespace fp4check::kernels
