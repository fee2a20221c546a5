#include "harness/process/device.hpp"

namespace fp4check {
namespace {

constexpr LargeEffort kAllLargeSizes{1LL << 36, 1LL << 38, 1LL << 36, 1LL << 37};

constexpr Effort cpu_effort(std::int64_t random_cases, int draws, const LargeEffort& large) {
  return {.suite_elements = 12'000'000,
          .random_cases = random_cases,
          .typical_elements = 1 << 16,
          .draws = draws,
          .thorough_on_listed = false,
          .tile_suites = 3,
          .pairwise_elements = 1LL << 31,
          .large = large};
}

constexpr Effort gpu_effort(std::int64_t random_cases, int draws, int cases_per_shape) {
  return {.suite_elements = 300'000'000,
          .random_cases = random_cases,
          .typical_elements = 1 << 19,
          .draws = draws,
          .cases_per_shape = cases_per_shape,
          .pairwise_elements = 1LL << 31,
          .large = kAllLargeSizes};
}

}  // namespace

constinit const Device kCpuDevice{.kind = DeviceKind::kCpu,
                                  .has_streams = false,
                                  .has_shared_memory = false,
                                  .has_grids = false,
                                  .needs_tracer = true,
                                  .timeouts = {.call = 5, .element = 500e-9, .impatient = 0.05},
                                  .costs = {.call = 60e-6,
                                            .element = 3e-9,
                                            .new_addresses = 100e-6,
                                            .new_process = 3e-3,
                                            .impatient_hang = 0.05,
                                            .spread_element = 1e-9},
                                  .effort = cpu_effort(7000, 2, {1 << 25, 1 << 28, 1 << 29, 1LL << 32, false}),
                                  // PyTorch would hold gigabytes of floats for a weight past 2^31 elements.
                                  .python_effort = cpu_effort(1000, 1, {1 << 23, 1 << 26}),
                                  .hunt = {.small_elements = 1 << 12, .most_elements = 1 << 24, .batches_ahead = 2}};

constinit const Device kGpuDevice{.needs_gpu = true,
                                  .needs_tracer = true,
                                  .ready_workers = 3,  // A CUDA context takes a while to open.
                                  .affordable_isolation = Isolation::kNewAddresses,
                                  .timeouts = {.call = 5, .element = 50e-9, .impatient = 0.5},
                                  .costs = {.call = 80e-6,
                                            .element = 1e-9,
                                            .new_addresses = 1e-3,
                                            .new_process = 0.15,
                                            .impatient_hang = 0.5,
                                            .spread_element = 1e-11},
                                  .effort = gpu_effort(10000, 3, 1),
                                  .python_effort = gpu_effort(2500, 2, 6),
                                  .hunt = {.small_elements = 1 << 14, .most_elements = 1 << 27}};

// It sees launches and hangs of device code by itself, so its timeouts only catch host code.
constinit const Device kEmulatedDevice{
    .has_exact_bounds = true,
    .locates_poison = true,
    .can_time = false,
    .timeouts = {.call = 60, .element = 1e-6, .unhurried_output = 2e-3},
    .costs = {.call = 200e-6, .element = 2e-9, .new_addresses = 100e-6, .new_process = 0.03, .impatient_hang = 0.5},
    .effort = {.suite_elements = 8'000'000,
               .random_cases = 1400,
               .typical_elements = 1 << 15,
               .thorough_on_listed = false,
               .most_elements = 1 << 22,
               .row_overhead = 256,
               .pairwise_elements = 1 << 27,
               .large = kAllLargeSizes},
    .python_effort = Effort{.suite_elements = 6'000'000,
                            .random_cases = 400,
                            .typical_elements = 1 << 15,
                            .thorough_on_listed = false,
                            .cases_per_shape = 6,
                            .most_elements = 1 << 22,
                            .row_overhead = 256,
                            .pairwise_elements = 1 << 27,
                            .large = kAllLargeSizes},
    .hunt = {.small_elements = 1 << 12,
             .most_elements = 1 << 22,
             .most_times_smallest = 16,
             .outgrows_listed_shapes = false}};

Device under_sanitizer(Device device) {
  constexpr double kSlowdown = 20;
  device.needs_tracer = false;  // CUPTI and compute-sanitizer cannot share a process.
  device.probes_outside_contract = false;
  device.timeouts = {
      .call = kSlowdown * device.timeouts.call, .element = kSlowdown * device.timeouts.element, .self_test = 60};
  device.costs = {.call = 5e-3, .element = 2e-8, .new_addresses = 5e-3, .new_process = 1, .impatient_hang = 5};
  device.effort = {.suite_elements = 2'000'000,
                   .random_cases = 500,
                   .typical_elements = 1 << 15,
                   .thorough_on_listed = false,
                   .most_elements = 1 << 20,
                   .pairwise_elements = 1 << 24};
  device.python_effort.reset();
  device.hunt = {
      .small_elements = 1 << 14, .most_elements = 1 << 20, .most_times_smallest = 16, .outgrows_listed_shapes = false};
  return device;
}

}  // namespace fp4check
