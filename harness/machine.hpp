// What this computer has.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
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

[[nodiscard]] std::string processor_name();
[[nodiscard]] int usable_cores();
[[nodiscard]] std::int64_t host_memory_bytes();

// lib/fp4check beside the running program's folder: the worker, the built-in kernels and the Python adapter.
[[nodiscard]] std::filesystem::path support_directory();

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fp4check
