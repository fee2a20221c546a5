// Which GPU this computer has.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fp4check {

struct Gpu {
  std::string name;
  int architecture = 0;  // 90 for an H100.
  std::string driver;    // The CUDA version that the driver supports, such as "13.0".
  std::int64_t memory_bytes = 0;
};

struct GpuSearch {
  std::optional<Gpu> gpu;
  std::string why_none;
  std::vector<std::string> alike;  // It and the others of its architecture, as CUDA_VISIBLE_DEVICES would name each.
};

// The first device that CUDA_VISIBLE_DEVICES leaves. Asks the driver once, and needs no toolkit.
[[nodiscard]] const GpuSearch& find_gpu();

}  // namespace fp4check
