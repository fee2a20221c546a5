// Fills the trace of a call: see harness/trace.hpp.
#pragma once

#include <atomic>

#include "harness/protocol.hpp"
#include "harness/worker/worker.hpp"

namespace fp4check::worker {

// Does nothing outside a traced call. Safe on any thread.
template <typename Item, std::size_t kSize>
void add_to_trace(std::uint32_t protocol::TraceBuffer::* count, std::array<Item, kSize> protocol::TraceBuffer::* items,
                  const Item& item) {
  auto* buffer = static_cast<protocol::TraceBuffer*>(fp4check_worker_trace());
  if (buffer == nullptr) return;
  const std::uint32_t index = std::atomic_ref(buffer->*count)++;
  if (index < kSize) (buffer->*items)[index] = item;
}

// Adds this process's launches to its traces. Throws CannotCheck where CUPTI is missing or in use.
void watch_launches();

}  // namespace fp4check::worker
