// Adds the places in a kernel's host code to the trace.
#pragma once

namespace fp4check::worker {

// Comes before each call. `origin` is any address in the kernel's library: places are counted from there.
void begin_code_trace(const void* origin);

}  // namespace fp4check::worker
