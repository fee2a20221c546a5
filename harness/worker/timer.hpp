// Times work on a device, with its caches emptied first.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "harness/worker/device.hpp"

namespace fp4check::worker {

// The bytes that a GEMV cannot avoid reading: a and sfa.
struct ReadRange {
  Address address = 0;
  std::int64_t size = 0;
};
using ReadRanges = std::array<ReadRange, 2>;

// Members throw CannotCheck.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual double cold_seconds(const std::function<void()>& work) = 0;
  // Ways to read the ranges and do nothing else. The fastest is the yardstick.
  virtual int read_variants() const = 0;
  virtual void read(int variant, const ReadRanges& ranges) = 0;
};

[[nodiscard]] std::unique_ptr<Timer> make_host_timer();
[[nodiscard]] std::unique_ptr<Timer> make_cuda_timer();

}  // namespace fp4check::worker
