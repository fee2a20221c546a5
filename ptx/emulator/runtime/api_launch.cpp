// Registration, launches and what can be asked about a kernel.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "ptx/emulator/machine/cluster.hpp"
#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {
namespace {

thread_local std::vector<cudaLaunchConfig_t> configurations;  // Between <<<...>>> and its stub.

const Kernel& kernel_at(Runtime& runtime, const void* function) {
  const Kernel* kernel = runtime.programs.kernel_at(function);
  require(kernel != nullptr, cudaErrorInvalidDeviceFunction, "a function is no kernel");
  return *kernel;
}

U32 most_dynamic_shared_bytes(Runtime& runtime, const void* function) {
  const U32 unasked =
      kDefaultSharedBytes - std::min(kDefaultSharedBytes, kernel_at(runtime, function).static_shared_bytes);
  return runtime.programs.symbol_at(function).most_dynamic_shared_bytes.value_or(unasked);
}

void require_within(const char* what, const Extent& extent, const Extent& limits, U64 most) {
  const bool fits = std::ranges::equal(extent, limits, [](U32 size, U32 limit) { return size > 0 && size <= limit; });
  if (fits && volume(extent) <= most) return;
  throw Refusal{cudaErrorInvalidConfiguration,
                fmt::format("a launch cannot have a {} of ({})", what, fmt::join(extent, ", "))};
}

struct LaunchWishes {
  bool cooperates = false, starts_early = false;
  std::optional<Extent> cluster;
};

// Other attributes are ignored, since they only steer caches and priorities.
LaunchWishes wishes_of(const cudaLaunchConfig_t& configuration) {
  LaunchWishes wishes;
  for (const cudaLaunchAttribute& attribute : std::span(configuration.attrs, configuration.numAttrs)) {
    const auto& [x, y, z] = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeClusterDimension) wishes.cluster = {x, y, z};
    if (attribute.id == cudaLaunchAttributeProgrammaticEvent ||
        attribute.id == cudaLaunchAttributeLaunchCompletionEvent) {
      throw Unsupported("a launch that records an event");
    }
    wishes.cooperates |= attribute.id == cudaLaunchAttributeCooperative && attribute.val.cooperative != 0;
    wishes.starts_early |= attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization &&
                           attribute.val.programmaticStreamSerializationAllowed != 0;
  }
  return wishes;
}

Extent cluster_of(const Launch& launch, const LaunchWishes& wishes) {
  const Extent& required = launch.kernel->required_cluster;
  const Extent cluster = wishes.cluster.value_or(volume(required) > 0 ? required : Extent{1, 1, 1});
  require(volume(required) == 0 || cluster == required, cudaErrorInvalidClusterSize,
          "a launch's cluster is not the one that its kernel requires");
  require(volume(cluster) >= 1 && volume(cluster) <= (launch.chip.architecture >= 90 ? kMostClusterBlocks : 1),
          cudaErrorInvalidClusterSize, "a launch's cluster is too large");
  for (int axis = 0; axis < 3; ++axis)
    require(launch.grid[axis] % cluster[axis] == 0, cudaErrorInvalidClusterSize,
            "a launch's grid is no multiple of its cluster");
  return cluster;
}

void run(Runtime& runtime, Launch launch, const Moment& moment, bool cooperates) {
  launch.moment = moment;
  if (cooperates) launch.grid_barrier = runtime.memory.allocate("the grid's barrier", 8, true).begin;
  Footprint footprint;
  try {
    run_grid(launch, runtime.memory, runtime.conditions, footprint);
  } catch (const Fault& fault) {
    runtime.observer->on_end(*launch.kernel, footprint);
    // It may wait for a lock of the launch that it has interrupted, which a GPU would go on with.
    if (fault.kind() == FaultKind::kDeadlock && runtime.streams.is_running_meanwhile())
      runtime.observer->on_giving_up();
    runtime.observer->on_fault(fault);
  } catch (const GivenUp&) {
    runtime.observer->on_giving_up();
  }
  runtime.observer->on_end(*launch.kernel, footprint);
  if (cooperates) runtime.memory.free(launch.grid_barrier);
}

cudaError_t submit_launch(const cudaLaunchConfig_t& configuration, const void* function, void** arguments,
                          bool cooperates) {
  return serve([&](Runtime& runtime) {
    if (runtime.observer == nullptr) throw Unsupported("a launch while its library loads");
    const Kernel& kernel = kernel_at(runtime, function);
    if (!kernel.unsupported.empty()) throw Unsupported(kernel.unsupported);
    const auto extent_of = [](dim3 size) { return Extent{size.x, size.y, size.z}; };
    Launch launch{&kernel, extent_of(configuration.gridDim), extent_of(configuration.blockDim),
                  static_cast<U32>(configuration.dynamicSmemBytes)};
    launch.chip = runtime.chip();
    runtime.most_shared_bytes =
        std::max(runtime.most_shared_bytes, kernel.static_shared_bytes + configuration.dynamicSmemBytes);
    require_within("grid", launch.grid, {INT32_MAX, 65535, 65535}, UINT64_MAX);
    require_within("block", launch.block, {1024, 1024, 64}, kernel.max_threads);
    require(kernel.required_threads == 0 || kernel.required_threads == volume(launch.block), cudaErrorInvalidValue,
            "a launch's block is not the one that its kernel requires");
    require(kernel.static_shared_bytes <= launch.chip.shared_bytes_per_block(), cudaErrorInvalidValue,
            "a launch has more static shared memory than its GPU");
    require(configuration.dynamicSmemBytes <= most_dynamic_shared_bytes(runtime, function), cudaErrorInvalidValue,
            "a launch has more dynamic shared memory than its kernel was allowed");
    const LaunchWishes wishes = wishes_of(configuration);
    cooperates |= wishes.cooperates;
    launch.cluster = cluster_of(launch, wishes);
    require(!cooperates ||
                volume(launch.grid) <= most_resident_blocks(launch, runtime.conditions.multiprocessors(launch.chip)),
            cudaErrorCooperativeLaunchTooLarge, "a cooperative launch has more blocks than can be resident");
    launch.parameters.resize(kernel.parameter_bytes);
    for (const auto& [offset, size] : kernel.parameters)
      std::memcpy(launch.parameters.data() + offset, *arguments++, size);
    runtime.observer->on_launch(launch);
    if (runtime.conditions.sample != nullptr) runtime.conditions.sample->count_launch();
    runtime.streams.submit(stream_of(configuration.stream), {[&runtime, launch, cooperates](const Moment& moment) {
                                                               run(runtime, launch, moment, cooperates);
                                                             },
                                                             {TaskRole::Kind::kLaunch, &kernel, wishes.starts_early}});
  });
}

Programs::Program* program_of(void** handle) { return reinterpret_cast<Programs::Program*>(handle); }

}  // namespace
}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): CUDA's names.
extern "C" {

// What the host code that nvcc writes calls. Trailing arguments that say nothing more are left out.
void** __cudaRegisterFatBinary(void* fatbin) {
  return reinterpret_cast<void**>(the_runtime().programs.add_program(fatbin));
}
void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}
char __cudaInitModule(void** /*handle*/) { return 1; }

void __cudaRegisterFunction(void** handle, const char* function, char* /*device_function*/, const char* name) {
  the_runtime().programs.add_symbol(program_of(handle), function, name);
}

void __cudaRegisterVar(void** handle, char* variable, char* /*device_address*/, const char* name) {
  the_runtime().programs.add_symbol(program_of(handle), variable, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  if (configurations.empty()) return cudaErrorMissingConfiguration;
  *grid = configurations.back().gridDim;
  *block = configurations.back().blockDim;
  *shared_bytes = configurations.back().dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = configurations.back().stream;
  configurations.pop_back();
  return cudaSuccess;
}

// A kernel's handle is the address of its host stub.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(function));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  return submit_launch({grid, block, shared_bytes, stream}, function, arguments, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return submit_launch({grid, block, shared_bytes, stream}, function, arguments, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* function, void** arguments) {
  return submit_launch(*configuration, function, arguments, false);
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return serve([&](Runtime& runtime) {
    const Kernel& kernel = kernel_at(runtime, function);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout ||
        attribute == cudaFuncAttributeNonPortableClusterSizeAllowed)
      return;
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
      throw fp4check::ptx::Unsupported("a kernel attribute for clusters");
    require(value >= 0, cudaErrorInvalidValue, "it asks for a negative amount of shared memory");
    const U64 bytes = U64{kernel.static_shared_bytes} + value;
    runtime.most_shared_bytes = std::max(runtime.most_shared_bytes, bytes);
    if (const Chip chip = runtime.chip(); bytes > chip.shared_bytes_per_block()) {
      throw Refusal{cudaErrorInvalidValue,
                    fmt::format("it asks for more shared memory than a block can have on sm_{} ({} of {} bytes)",
                                chip.architecture, bytes, chip.shared_bytes_per_block())};
    }
    runtime.programs.symbol_at(function).most_dynamic_shared_bytes = value;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*preference*/) {
  return serve([&](Runtime& runtime) { kernel_at(runtime, function); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return serve([&](Runtime& runtime) {
    const Kernel& kernel = kernel_at(runtime, function);
    *attributes = {};
    attributes->sharedSizeBytes = kernel.static_shared_bytes;
    attributes->localSizeBytes = kernel.frame_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(kernel.max_threads);
    attributes->numRegs = 32;  // Only ptxas knows the real number, and 32 never limits occupancy.
    attributes->ptxVersion =
        std::stoi(std::string(runtime.programs.symbol_at(function).program->module->target().substr(3)));
    attributes->binaryVersion = runtime.programs.architecture;
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(most_dynamic_shared_bytes(runtime, function));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared_bytes) {
  return serve([&](Runtime& runtime) {
    const bool fits = shared_bytes <= most_dynamic_shared_bytes(runtime, function);
    *blocks = fits ? static_cast<int>(
                         resident_blocks_per_sm(runtime.chip(), kernel_at(runtime, function), threads, shared_bytes))
                   : 0;
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                           const cudaLaunchConfig_t* configuration) {
  return serve([&](Runtime& runtime) {
    const auto [x, y, z] = configuration->blockDim;
    const U32 blocks = resident_blocks_per_sm(runtime.chip(), kernel_at(runtime, function), U64{x} * y * z,
                                              configuration->dynamicSmemBytes);
    *clusters = static_cast<int>(runtime.conditions.reported_multiprocessors /
                                 volume(wishes_of(*configuration).cluster.value_or(Extent{1, 1, 1})) * blocks);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                                   size_t shared_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
