// Makes the compiler keep a value in its register. It would otherwise work addresses out anew inside a main loop.
#pragma once

#include <cstdint>

namespace fp4check::kernels {

__device__ __forceinline__ unsigned pinned(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

__device__ __forceinline__ const std::uint8_t* pinned(const std::uint8_t* pointer) {
  asm volatile("" : "+l"(pointer));
  return pointer;
}

}  // namespace fp4check::kernels
