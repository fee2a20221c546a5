// The worker library's interface. The native worker calls it directly, and python/fp4check/_worker.py through ctypes.
#pragma once

#include <cstdint>

#include "fp4check/kernel.h"

namespace fp4check::worker {

// What a Python kernel needs beyond the arguments of kernel.h.
struct Extras {
  fp4check_tensor sfa_tiles, sfb_tiles;
  std::int64_t b_rows;
  std::int64_t case_number;  // Calls of one case look alike to a cache; calls of different cases need not.
  bool on_gpu;
  bool timed;  // Nothing reads the result, and handing it over must cost nothing.
  bool has_batch_axis, takes_tokens, is_spread;
  bool prepares;  // This is no call of the kernel: the weight is to be prepared for those that follow.
  std::int64_t tuning;
};

// A kernel, in whatever language. A hook that fails gives its reason to fp4check_worker_explain.
struct Hooks {
  int (*fork)();
  int (*load)();                                                      // Returns a HookStatus.
  int (*gemv)(const fp4check_gemv_args* args, const Extras* extras);  // An fp4check_status or a HookStatus.
};

// Far from any status that a kernel returns by mistake.
enum HookStatus : int { kLoaded = 0, kCannotRun = -7001, kBadKernel = -7002, kLeftOut = -7003 };

// Forks a worker for each request on the control socket, until fp4check closes it. Returns in each worker, with that
// worker's socket; the launcher itself ends there, after all that descends from it.
int run_launcher(const Hooks& hooks);

// Answers requests until the socket closes.
void serve(int socket, const Hooks& hooks);

}  // namespace fp4check::worker

extern "C" {
[[gnu::visibility("default"), noreturn]] void fp4check_worker_main(const fp4check::worker::Hooks* hooks);
[[gnu::visibility("default")]] void fp4check_worker_explain(const char* text);
[[gnu::visibility("default")]] void fp4check_worker_note(int note, const char* text);
[[gnu::visibility("default")]] void fp4check_worker_building(int started);
// Answers the present call with that protocol::Event, and ends the worker.
[[gnu::visibility("default"), noreturn]] void fp4check_worker_end(int event, const char* text);
// The protocol::TraceBuffer of a traced call, else null.
[[gnu::visibility("default")]] void* fp4check_worker_trace();
// What follows in this call is the adapter's work, not the kernel's.
[[gnu::visibility("default")]] void fp4check_worker_end_trace();
}
