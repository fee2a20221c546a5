// A barrier in shared memory at which some threads arrive and others wait.
#pragma once

#include <cstdint>

#include "async_copy.cuh"

namespace fp4check::kernels {

class Mbarrier {
 public:
  // By one thread, with a __syncthreads before any other use.
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&state_)), "r"(arrivals) : "memory");
  }

  // What this thread has read and written so far comes before whatever follows the matching wait.
  __device__ void arrive() {
    [[maybe_unused]] std::uint64_t token = 0;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(shared_address(&state_)) : "memory");
  }

  // Waits for the end of a phase, counted from 0. It must be the current phase or the one before.
  __device__ void wait(unsigned phase) {
    while (!has_ended(phase % 2)) {
    }
  }

 private:
  __device__ bool has_ended(unsigned parity) {
    unsigned ended = 0;
    asm volatile(
        "{ .reg .pred ended;\n"
#if __CUDA_ARCH__ >= 900
        "mbarrier.try_wait.parity.shared.b64 ended, [%1], %2;\n"
#else
        "mbarrier.test_wait.parity.shared.b64 ended, [%1], %2;\n"
#endif
        "selp.u32 %0, 1, 0, ended; }"
        : "=r"(ended)
        : "r"(shared_address(&state_)), "r"(parity)
        : "memory");
    return ended != 0;
  }

  std::uint64_t state_;
};

}  // namespace fp4check::kernels
