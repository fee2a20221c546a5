// Where a kernel runs: memory that can be mapped page by page, and a way to make one call.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "harness/process/protocol.hpp"

namespace fp4check::worker {

using Address = std::uint64_t;

inline constexpr std::int64_t kSlack = 1 << 18;  // Mapped on each side of a tensor with no guard.

constexpr std::uint32_t shared_word(Poison poison) {
  switch (poison) {
    case Poison::kZero: return 0;
    case Poison::kNan: return 0x7FFF7FFF;  // NaN as fp32, fp16, bf16 and E4M3.
    case Poison::kLarge: return 0x57575757;
    case Poison::kRandom: break;
  }
  return 0x3C41B93A;
}

// A segment of the image with its address.
struct Piece {
  Address address = 0;
  std::int64_t position = 0, size = 0;
  bool is_output = false, has_decoy = false;
  std::uint8_t decoy = 0;
};

struct PlacedTensor {
  fp4check_tensor descriptor{};
  std::int64_t size = 0;
  std::span<const Piece> pieces;
  bool has_slack = false;  // Its pieces may be read whole.
  std::int64_t readable_size = 0;
  std::optional<std::uint8_t> background;  // What lies between its pieces, if they are few in a large tensor.

  Address base() const { return reinterpret_cast<Address>(descriptor.data); }
};

struct Job {
  std::span<const std::uint8_t> image;
  std::span<const Piece> pieces;
  std::int64_t result_position = 0;  // Where c begins in the image.
  std::span<std::uint8_t> result;    // Receives c's pieces after the call.
  Launch launch = Launch::kDefaultStream;
  Poison shared_memory = Poison::kZero;
  std::function<int(void* stream)> call;
  const Job* twin = nullptr;  // For an overlapped call: the same at other addresses, which gets decoys.
  // A graph is kept to the end of its case, for a later job with the same arguments.
  std::int64_t case_number = 0;
  std::string arguments;

  // For the emulator.
  Shape shape;
  std::span<const PlacedTensor> tensors;   // By role.
  std::span<std::uint8_t> reached;         // A flag for each basic block. They outlive the worker.
  protocol::TraceBuffer* trace = nullptr;  // Null unless the call is traced.
  std::int64_t most_work = 0;
  bool is_spread = false, has_many_sms = false, clears_allocations = false, is_in_lockstep = false;
};

struct JobResult {
  int status = 0;
  std::optional<std::int64_t> changed_input;  // The first position in the image that no longer holds.
  std::string fault;                          // Not empty when the device is lost.
  std::string launch_error;                   // Not empty when the call could not be captured.
  std::string hint;                           // What the emulator saw that would explain a failure.
  std::int64_t work = 0;
  SampleNote sample;
  SharedUse shared;
  bool is_spent = false;  // It may have left the kernel's own memory in any state.
};

// Members throw CannotCheck for trouble that is not the kernel's doing.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::int64_t page_size() const = 0;
  virtual Address reserve(std::int64_t size) = 0;
  virtual void map(Address address, std::int64_t size) = 0;
  virtual void unmap(Address address, std::int64_t size) = 0;
  // For memory that was just mapped.
  virtual void fill(Address address, std::int64_t size, std::uint8_t byte) = 0;
  virtual JobResult run(const Job& job) = 0;
  // "REACHED TOTAL", then a line for each range of source lines that was not reached.
  virtual std::string describe_reach(std::span<const std::uint8_t> /*reached*/) const { return ""; }
};

[[nodiscard]] std::unique_ptr<Device> open_host_device();
[[nodiscard]] std::unique_ptr<Device> open_cuda_device();

}  // namespace fp4check::worker

// From now on, this process opens that device in place of the GPU.
[[gnu::visibility("default")]] void fp4check_worker_replace_gpu(std::unique_ptr<fp4check::worker::Device> (*open)());
