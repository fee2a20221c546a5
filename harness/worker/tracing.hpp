// Fills the trace of a call: see harness/process/trace.hpp.
#pragma once

#include <atomic>

#include "harness/process/protocol.hpp"
#include "harness/worker/worker.hpp"

namespace fp4check::worker {

// Does nothing without a buffer. Safe on any thread.
template <typename Item, std::size_t kSize>
void add_to_trace(protocol::TraceBuffer* buffer, std::uint32_t protocol::TraceBuffer::* count,
                  std::array<Item, kSize> protocol::TraceBuffer::* items, const Item& item) {
  if (buffer == nullptr) return;
  const std::uint32_t index = std::atomic_ref(buffer->*count)++;
  if (index < kSize) (buffer->*items)[index] = item;
}

// Does nothing outside a traced call.
template <typename Item, std::size_t kSize>
void add_to_trace(std::uint32_t protocol::TraceBuffer::* count, std::array<Item, kSize> protocol::TraceBuffer::* items,
                  const Item& item) {
  add_to_trace(static_cast<protocol::TraceBuffer*>(fp4check_worker_trace()), count, items, item);
}

// Adds this process's launches to its traces. Throws CannotCheck where CUPTI is missing or in use.
void watch_launches();

}  // namespace fp4check::worker
