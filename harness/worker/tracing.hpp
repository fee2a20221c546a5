// Fills the trace of a call: see harness/trace.hpp.
#pragma once

#include "harness/protocol.hpp"

namespace fp4check::worker {

// Records into `buffer` for as long as it lives, from every thread.
class Tracing {
 public:
  explicit Tracing(protocol::TraceBuffer& buffer);
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();
};

// Does nothing outside a traced call.
void trace_launch(const char* symbol, const LaunchSize& size);

// Has every launch of this process reported to trace_launch. Throws CannotCheck where CUPTI is missing or in use.
void watch_launches();

}  // namespace fp4check::worker
