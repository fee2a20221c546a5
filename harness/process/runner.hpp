// Makes calls on one kernel, in a worker process that is replaced whenever it dies.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/errors.hpp"
#include "harness/build/kernel_source.hpp"
#include "harness/contract/contract.hpp"
#include "harness/memory/image.hpp"
#include "harness/process/device.hpp"
#include "harness/process/emulation.hpp"
#include "harness/process/gpu_search.hpp"
#include "harness/process/launcher.hpp"

namespace fp4check {

// The GPU itself has stopped working, so a failed call says nothing about the kernel.
class DeviceLost : public CannotCheck {
 public:
  using CannotCheck::CannotCheck;
};

struct RunnerOptions {
  std::optional<double> timeout;                   // Seconds a call. By default it grows with the problem.
  std::function<void(std::string_view)> on_print;  // Gets whatever the kernel prints.
  std::function<void()> on_build;                  // Told when the kernel starts to compile.
  bool traced = false;                             // Observations come with a trace.
  std::optional<Sanitizer> sanitizer;
  bool is_unhurried = false;  // The emulator gives up no call.
  std::string gpu;            // If not empty, the worker's CUDA_VISIBLE_DEVICES.
};

// Seconds of each run, with cold caches.
struct Timings {
  std::vector<double> kernel;
  std::vector<std::vector<double>> read_only;  // For each way to read a and sfa and do nothing else.
};

// Members throw CannotCheck when the kernel cannot be run, and InputError when the file is no kernel.
class Runner {
 public:
  // What a call showed besides its Observation.
  struct LastCall {
    double seconds = 0;  // Zero unless it came to its end.
    bool has_compiled = false, was_first_of_its_process = false;
    std::optional<OutputType> other_output;  // The type that a function returned in place of the one asked for.
  };

  Runner(KernelSource source, RunnerOptions options);

  const KernelSource& source() const { return source_; }
  // Not while other threads prepare calls.
  void set_convention(const Convention& convention) { source_.convention = convention; }
  const std::optional<std::string>& declared_contract() const { return declared_contract_; }
  const std::set<std::string>& lowered() const { return lowered_; }
  const std::set<std::string>& stand_ins() const { return stand_ins_; }
  std::optional<Sanitizer> sanitizer() const { return options_.sanitizer; }
  // Why traces lack the launches, if they do.
  const std::string& launches_unseen() const { return launches_unseen_; }
  const Device& device() const { return *device_; }
  // The device's, with what the kernel's language and its imports add.
  Device::Costs costs() const;

  // Of the PTX that the emulator runs, such as sm_90. Empty on a real device.
  const std::string& emulated_target() const { return emulated_target_; }
  PtxCoverage reach();

  // Comes once, before any call.
  void use(DeviceKind kind);

  void begin_case(Isolation isolation);
  // As RunnerOptions::is_unhurried, for some calls.
  void set_unhurried(bool unhurried) { is_unhurried_now_ = unhurried; }
  // While this is set, a trace holds each comparison that the host code makes, if it was built with coverage.
  void set_scouting(bool scouting) { is_scouting_ = scouting; }
  // While this is set, the emulator's new allocations hold zeros.
  void set_clearing(bool clears_allocations) { clears_allocations_ = clears_allocations; }
  // An impatient call is given up soon after the slowest one so far would have ended. That is for narrowing down a
  // hang that is already known.
  Observation call(const Image& image, bool impatient = false);
  const LastCall& last_call() const { return last_call_; }

  // Throws DeviceLost if the GPU fails at a trivial job even for a new process that holds no kernel. It comes before
  // any failure is blamed on the kernel, and costs one small call while the GPU works.
  void require_working_device();

  // For an image whose tensors are aligned and not broadcast.
  Timings time(const Image& image, int runs);

 private:
  bool is_unhurried() const { return options_.is_unhurried || is_unhurried_now_; }
  double timeout_for(const Shape& shape) const;
  std::int64_t most_work_for(const Image& image) const;

  std::unique_ptr<Worker> fork_worker();
  std::unique_ptr<Worker> start_worker();
  protocol::Request device_request() const;
  protocol::TraceBuffer& trace_buffer() const;
  void ensure_worker();
  void test_device();
  void test_device_in_new_process();
  double seconds_of_a_stall() const;
  void await_set_up(double stall_seconds);
  std::optional<protocol::Reply> receive_unless_stalled(double stall_seconds);
  Observation make_call(const Image& image, bool impatient);
  std::optional<protocol::Reply> await_answer(double seconds, Observation& observation, bool is_set_up = false);
  void take_note(protocol::Note note, const char* text, Observation& observation);
  std::string take_prints();
  void send(const Image& image, int timed_runs = 0);

  KernelSource source_;
  RunnerOptions options_;
  Launcher launcher_;
  std::unique_ptr<Worker> worker_;
  std::deque<std::unique_ptr<Worker>> spares_;
  std::optional<Device> device_;  // Empty until `use`.
  std::optional<std::string> declared_contract_;
  std::set<std::string> lowered_, stand_ins_;
  std::int64_t imported_modules_ = 0;
  std::string launches_unseen_, emulated_target_, reach_;
  std::int64_t case_number_ = 0;
  bool worker_is_new_ = true, has_many_sms_ = false;
  bool is_unhurried_now_ = false, is_scouting_ = false, clears_allocations_ = false;
  bool wants_new_addresses_ = false;
  LastCall last_call_;
  double slowest_call_ = 0;   // Of those that compiled nothing.
  double longest_stall_ = 0;  // Of the set-ups that came to an end.
};

}  // namespace fp4check
