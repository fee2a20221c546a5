// Where a kernel runs: memory that can be mapped page by page, and a way to make one call.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "harness/call.hpp"

namespace fp4check::worker {

using Address = std::uint64_t;

// A segment of the image with its address.
struct Piece {
  Address address = 0;
  std::int64_t position = 0, size = 0;
  bool is_output = false;
};

struct Job {
  std::span<const std::uint8_t> image;
  std::span<const Piece> pieces;
  std::int64_t result_position = 0;  // Where c begins in the image.
  std::span<std::uint8_t> result;    // Receives c's pieces after the call.
  Launch launch = Launch::kDefaultStream;
  Poison shared_memory = Poison::kZero;
  std::function<int(void* stream)> call;
};

struct JobResult {
  int status = 0;
  std::optional<std::int64_t> changed_input;  // The first position in the image that no longer holds.
  std::string fault;                          // Not empty when the device is lost.
  std::string launch_error;                   // Not empty when the call could not be captured.
};

// Members throw CannotCheck for trouble that is not the kernel's doing.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::int64_t page_size() const = 0;
  virtual Address reserve(std::int64_t size) = 0;
  virtual void map(Address address, std::int64_t size) = 0;
  virtual void unmap(Address address, std::int64_t size) = 0;
  virtual JobResult run(const Job& job) = 0;
};

[[nodiscard]] std::unique_ptr<Device> open_host_device();
[[nodiscard]] std::unique_ptr<Device> open_cuda_device();

}  // namespace fp4check::worker
