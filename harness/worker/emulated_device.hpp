#pragma once

#include <memory>

#include "harness/worker/device.hpp"

namespace fp4check::worker {

// Decodes the loaded library's PTX. Throws CannotCheck if there is none, or if it cannot be run.
[[nodiscard]] std::unique_ptr<Device> open_emulated_device();

}  // namespace fp4check::worker
