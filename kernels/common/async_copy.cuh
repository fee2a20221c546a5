// Copies from global to shared memory that run while the thread goes on.
#pragma once

namespace fp4check::kernels {

// An address in shared memory. It takes one register, where a pointer takes two.
using SharedAddress = unsigned;

__device__ __forceinline__ SharedAddress shared_address(const void* pointer) {
  return static_cast<SharedAddress>(__cvta_generic_to_shared(pointer));
}

template <typename Object>
__device__ __forceinline__ Object& shared_object(SharedAddress address) {
  return *static_cast<Object*>(__cvta_shared_to_generic(address));
}

// How much of a piece of `size` bytes is valid, when `left` bytes remain from its start.
__device__ __forceinline__ int valid_bytes(int left, int size) { return min(max(left, 0), size); }

// Fills an aligned piece of 16 bytes. Only the first `valid` bytes are read; the others become zeros.
__device__ __forceinline__ void copy_16_async(SharedAddress destination, const void* source, int valid) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination), "l"(source), "r"(valid) : "memory");
}

// Fills a whole piece of 16 bytes, or leaves it as it is.
__device__ __forceinline__ void copy_16_async_if(bool is_wanted, SharedAddress destination, const void* source) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %2, 0; @wanted cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(
          destination),
      "l"(source), "r"(static_cast<unsigned>(is_wanted))
      : "memory");
}

// As copy_16_async, for 4 bytes. It also brings their neighbours into the L2 cache, as memory serves small pieces
// slowly.
__device__ __forceinline__ void copy_4_async(SharedAddress destination, const void* source, int valid) {
  asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], 4, %2;" ::"r"(destination), "l"(source), "r"(valid)
               : "memory");
}

__device__ __forceinline__ void copy_4_async_if(bool is_wanted, SharedAddress destination, const void* source,
                                                int valid) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %3, 0; @wanted cp.async.ca.shared.global.L2::256B [%0], [%1], 4, %2; "
      "}" ::"r"(destination),
      "l"(source), "r"(valid), "r"(static_cast<unsigned>(is_wanted))
      : "memory");
}

// Closes a batch of this thread's copies, which may be empty.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this thread's latest `Pending` batches.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace fp4check::kernels
