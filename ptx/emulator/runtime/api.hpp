// What the functions of the stand-in share.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string>

#include "ptx/emulator/runtime/runtime.hpp"

namespace fp4check::ptx::emulator {

// Is thrown where the real runtime would return this status.
struct Refusal {
  cudaError_t status;
  std::string reason;
};

void require(bool condition, cudaError_t status, const char* reason);

// Does a function's work under the lock, and turns what it throws into the thread's last error.
cudaError_t serve(const std::function<void(Runtime&)>& work);

[[nodiscard]] Stream& stream_of(cudaStream_t handle);

// Throws Fault unless one region holds those bytes and may be written if they are. `who` begins the report.
[[nodiscard]] const Region& region_for(Runtime& runtime, U64 address, U64 size, bool writes, std::string_view who);

// Spoils a capture that is under way, and refuses. `what` is the reason, such as "it calls cudaMalloc".
void forbid_in_capture(const char* what, bool even_if_relaxed = false);

}  // namespace fp4check::ptx::emulator
