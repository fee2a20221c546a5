// Where a kernel runs: what can be done there, what that costs, and how much a check or a hunt asks of it.
#pragma once

#include <cstdint>
#include <optional>

#include "harness/contract/convention.hpp"

namespace fp4check {

// How far a case is kept from what earlier calls left behind.
enum class Isolation : std::uint8_t { kNone, kNewAddresses, kNewProcess };

// For the spread calls that end a check.
struct LargeEffort {
  std::int64_t grid_terms = 0;        // The limit for a call that is past a grid's limits.
  std::int64_t model_terms = 0;       // For all the layers of models.
  std::int64_t compared_terms = 0;    // For all the shapes that the kernel's code compares sizes with.
  std::int64_t boundary_terms = 0;    // The limit for a call in which a tensor passes 2^31 or 2^32.
  bool crosses_each_boundary = true;  // Otherwise the first alone.
};

// Work is counted in elements and calls, never in seconds, so that a slow machine checks no less.
struct Effort {
  std::int64_t suite_elements = 0;  // What each sweep may spend beyond the sizes that it must try.
  std::int64_t random_cases = 0;
  std::int64_t typical_elements = 0;       // The limit for a random case.
  int draws = 1;                           // How many times each swept size is tried.
  bool thorough_on_listed = true;          // Large listed shapes get every pattern and neighbour.
  int cases_per_shape = 1;                 // Of the random ones. A submission may compile anew for each shape.
  std::int64_t most_elements = kMaxTerms;  // Larger cases are left out, unless their shape is named.
  // What a row costs beyond its elements, where a whole warp or block is slow to start.
  std::int64_t row_overhead = 0;
  int tile_suites = 1;                 // How many suites' elements the slots of the scale tiles may take.
  std::int64_t pairwise_elements = 0;  // What the named shapes may spend on pairs of settings.
  LargeEffort large;
};

struct Device {
  struct Timeouts {
    double call = 0, element = 0;     // A call's seconds, and what each element of a adds.
    double unhurried_output = 0;      // What each output adds to a call that must not be given up.
    std::optional<double> impatient;  // Seconds beyond twice the slowest call, where call times are steady enough.
    double self_test = 10;
  };
  // In the units of Judge::work.
  struct Costs {
    double call, element, new_addresses, new_process, impatient_hang;
    double spread_element = 0;  // The kernel alone works on those.
  };
  struct HuntSizes {
    std::int64_t small_elements = 0;  // A case this large costs less than the call itself.
    std::int64_t most_elements = 0;
    std::int64_t most_times_smallest = 64;  // Lifts that limit where the contract's smallest case is large.
    bool outgrows_listed_shapes = true;     // They lift it too.
    std::size_t batches_ahead = 16;         // Of cases that other threads prepare.
  };

  DeviceKind kind = DeviceKind::kCuda;  // Of the kernels that it runs.
  bool needs_gpu = false;               // Which may be missing, or stop working during a check.
  bool has_streams = true, has_shared_memory = true, has_grids = true;
  bool has_exact_bounds = false;  // Any access outside a tensor stops the call, even without a guard page.
  bool locates_poison = false;    // It tells where a kernel read shared memory that nothing wrote.
  bool needs_tracer = false;      // The worker has to watch the kernel to give a trace.
  bool can_time = true;           // So an autotuner can choose among its configurations.
  bool probes_outside_contract = true;
  std::size_t ready_workers = 1;                            // Started together after a crash, where cores allow.
  Isolation affordable_isolation = Isolation::kNewProcess;  // For each of hundreds of experiments.
  Timeouts timeouts;
  Costs costs;
  Effort effort;
  std::optional<Effort> python_effort;  // Where Python's slow calls need a lighter plan than that.
  HuntSizes hunt;

  Effort effort_for(const Convention& convention) const {
    return convention.is_python ? python_effort.value_or(effort) : effort;
  }
};

extern const Device kCpuDevice, kGpuDevice, kEmulatedDevice;

// The same device with its worker under compute-sanitizer.
[[nodiscard]] Device under_sanitizer(Device device);

// The one that a contract names. Plans ask it what a kernel may be given.
inline const Device& device_of(DeviceKind kind) { return kind == DeviceKind::kCpu ? kCpuDevice : kGpuDevice; }

}  // namespace fp4check
