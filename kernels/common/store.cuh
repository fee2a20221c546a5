// Writes a result in the type that c asks for.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <fp4check/kernel.h>

#include <cstdint>

#include "addressing.hpp"

namespace fp4check::kernels {

// Rounds a float or a double once, to nearest even.
template <typename Real>
__device__ __forceinline__ void store_output(const fp4check_tensor& c, std::int64_t row, std::int64_t batch, Real value,
                                             std::int64_t token = 0) {
  void* address = output_address(c, row, batch, token);
  if (c.type == FP4CHECK_F16) {
    *static_cast<__half*>(address) = __half(value);
  } else if (c.type == FP4CHECK_BF16) {
    *static_cast<__nv_bfloat16*>(address) = __nv_bfloat16(value);
  } else {
    *static_cast<float*>(address) = static_cast<float>(value);
  }
}

// The bits are spelt out because conversions differ in which NaN they give.
__device__ __forceinline__ void store_nan(const fp4check_tensor& c, std::int64_t row, std::int64_t batch) {
  void* address = output_address(c, row, batch);
  if (c.type == FP4CHECK_F32) {
    *static_cast<std::uint32_t*>(address) = 0x7FC00000U;
  } else {
    *static_cast<std::uint16_t*>(address) = c.type == FP4CHECK_F16 ? 0x7E00 : 0x7FC0;
  }
}

}  // namespace fp4check::kernels
