// What this computer has.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <exception>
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
// The machine's, or what a ulimit leaves of it.
[[nodiscard]] std::int64_t host_memory_bytes();

// Such as "ulimit -v 8000000". Empty if no ulimit bounds the memory of a process.
[[nodiscard]] std::string memory_limits();
// Its message, followed by those limits, under which any step may fail in words of its own.
[[nodiscard]] std::string with_memory_limits(const std::exception& error);

// Changes whenever a process of its group starts, ends, or takes or frees memory, or one other than itself computes.
[[nodiscard]] std::string signs_of_progress(pid_t worker);

// lib/fp4check beside the running program's folder: the worker, the built-in kernels and the Python adapter.
[[nodiscard]] std::filesystem::path support_directory();

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fp4check
