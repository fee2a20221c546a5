#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/errors.hpp"

namespace fp4check::worker {

inline std::string describe(cudaError_t status) {
  return fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
}

inline void require(cudaError_t status, std::string_view doing) {
  if (status != cudaSuccess) throw CannotCheck(fmt::format("{}: {}", doing, describe(status)));
}

}  // namespace fp4check::worker
