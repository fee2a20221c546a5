// What ran on the GPU, from CUPTI. It sees every library's work on every stream, with the device's own clock.
#pragma once

#include <cstdint>
#include <vector>

namespace fp4check::worker {

struct DeviceWork {
  std::uint64_t start = 0, end = 0;  // Nanoseconds.
};

// Starts recording, if that has not happened yet. Throws CannotCheck where CUPTI is missing.
void record_device_work();

// What has finished since the last call.
[[nodiscard]] std::vector<DeviceWork> take_device_work();

// The time during which any of it was running.
[[nodiscard]] double busy_seconds(std::vector<DeviceWork> work);

}  // namespace fp4check::worker
