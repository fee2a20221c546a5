// Errors, and the device's description.
#include "ptx/emulator/runtime/api.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

namespace fp4check::ptx::emulator {
namespace {

constexpr std::size_t kMemoryBytes = std::size_t{16} << 30;

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

int attribute_of(cudaDeviceAttr attribute) {
  const Chip chip = the_runtime().chip();
  const int architecture = chip.architecture;
  const auto shared = static_cast<int>(chip.shared_bytes_per_block());
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return architecture / 10;
    case cudaDevAttrComputeCapabilityMinor: return architecture % 10;
    case cudaDevAttrMultiProcessorCount:
      the_runtime().conditions.has_told_multiprocessors = true;
      return static_cast<int>(the_runtime().conditions.reported_multiprocessors);
    case cudaDevAttrMaxThreadsPerMultiProcessor: return static_cast<int>(chip.threads_per_sm);
    case cudaDevAttrMaxBlocksPerMultiprocessor: return static_cast<int>(chip.blocks_per_sm);
    case cudaDevAttrWarpSize: return kLanes;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY: return 1024;
    case cudaDevAttrMaxBlockDimZ: return 64;
    case cudaDevAttrMaxGridDimX: return INT32_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return 65535;
    case cudaDevAttrMaxSharedMemoryPerBlock: return kDefaultSharedBytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      the_runtime().has_told_shared_limit = true;
      return shared +
             (attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ? 0 : static_cast<int>(kReservedSharedBytes));
    case cudaDevAttrReservedSharedMemoryPerBlock: return kReservedSharedBytes;
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor: return 65536;
    case cudaDevAttrL2CacheSize: return 50 << 20;
    case cudaDevAttrMaxPersistingL2CacheSize: return 30 << 20;
    case cudaDevAttrMaxAccessPolicyWindowSize: return 128 << 20;
    case cudaDevAttrClockRate: return 1980000;
    case cudaDevAttrMemoryClockRate: return 2619000;
    case cudaDevAttrGlobalMemoryBusWidth: return 5120;
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    case cudaDevAttrClusterLaunch: return architecture >= 90 ? 1 : 0;
    default: throw Unsupported(fmt::format("a query of device attribute {}", static_cast<int>(attribute)));
  }
}

// A field of cudaDeviceProp. CUDA 13 dropped some, so the others moved.
struct Property {
  cudaDeviceAttr attribute;
  std::size_t offset_in_12, offset = 0;  // The latter in this toolkit; 0 if CUDA 13 lacks it.
};

#define FP4CHECK_AT(field) offsetof(cudaDeviceProp, field)
constexpr auto kProperties = std::to_array<Property>({
    {cudaDevAttrMaxSharedMemoryPerBlock, 296, FP4CHECK_AT(sharedMemPerBlock)},
    {cudaDevAttrMaxRegistersPerBlock, 304, FP4CHECK_AT(regsPerBlock)},
    {cudaDevAttrWarpSize, 308, FP4CHECK_AT(warpSize)},
    {cudaDevAttrMaxThreadsPerBlock, 320, FP4CHECK_AT(maxThreadsPerBlock)},
    {cudaDevAttrMaxBlockDimX, 324, FP4CHECK_AT(maxThreadsDim[0])},
    {cudaDevAttrMaxBlockDimY, 328, FP4CHECK_AT(maxThreadsDim[1])},
    {cudaDevAttrMaxBlockDimZ, 332, FP4CHECK_AT(maxThreadsDim[2])},
    {cudaDevAttrMaxGridDimX, 336, FP4CHECK_AT(maxGridSize[0])},
    {cudaDevAttrMaxGridDimY, 340, FP4CHECK_AT(maxGridSize[1])},
    {cudaDevAttrMaxGridDimZ, 344, FP4CHECK_AT(maxGridSize[2])},
    {cudaDevAttrClockRate, 348},
    {cudaDevAttrTotalConstantMemory, 352, FP4CHECK_AT(totalConstMem)},
    {cudaDevAttrComputeCapabilityMajor, 360, FP4CHECK_AT(major)},
    {cudaDevAttrComputeCapabilityMinor, 364, FP4CHECK_AT(minor)},
    {cudaDevAttrMultiProcessorCount, 388, FP4CHECK_AT(multiProcessorCount)},
    {cudaDevAttrConcurrentKernels, 576, FP4CHECK_AT(concurrentKernels)},
    {cudaDevAttrUnifiedAddressing, 604, FP4CHECK_AT(unifiedAddressing)},
    {cudaDevAttrMemoryClockRate, 608},
    {cudaDevAttrGlobalMemoryBusWidth, 612, FP4CHECK_AT(memoryBusWidth)},
    {cudaDevAttrL2CacheSize, 616, FP4CHECK_AT(l2CacheSize)},
    {cudaDevAttrMaxPersistingL2CacheSize, 620, FP4CHECK_AT(persistingL2CacheMaxSize)},
    {cudaDevAttrMaxThreadsPerMultiProcessor, 624, FP4CHECK_AT(maxThreadsPerMultiProcessor)},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, 640, FP4CHECK_AT(sharedMemPerMultiprocessor)},
    {cudaDevAttrMaxRegistersPerMultiprocessor, 648, FP4CHECK_AT(regsPerMultiprocessor)},
    {cudaDevAttrCooperativeLaunch, 688, FP4CHECK_AT(cooperativeLaunch)},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, 696, FP4CHECK_AT(sharedMemPerBlockOptin)},
    {cudaDevAttrMaxBlocksPerMultiprocessor, 712, FP4CHECK_AT(maxBlocksPerMultiProcessor)},
    {cudaDevAttrMaxAccessPolicyWindowSize, 716, FP4CHECK_AT(accessPolicyMaxWindowSize)},
    {cudaDevAttrReservedSharedMemoryPerBlock, 720, FP4CHECK_AT(reservedSharedMemPerBlock)},
    {cudaDevAttrMemoryPoolsSupported, 744, FP4CHECK_AT(memoryPoolsSupported)},
});
#undef FP4CHECK_AT

void require_device(int device) { require(device == 0, cudaErrorInvalidDevice, "there is only device 0"); }

cudaError_t describe_device(void* properties, int device, bool is_for_cuda_12) {
  constexpr std::size_t kBytesIn12 = 1032;
  return serve([&](Runtime&) {
    require_device(device);
    std::memset(properties, 0, is_for_cuda_12 ? kBytesIn12 : sizeof(cudaDeviceProp));
    auto* start = static_cast<cudaDeviceProp*>(properties);  // The first fields are alike in both.
    std::ranges::copy("fp4check's emulator", start->name);
    start->totalGlobalMem = kMemoryBytes;
    for (const Property& property : kProperties) {
      const int value = attribute_of(property.attribute);  // Of a size_t, its low half.
      const std::size_t offset = is_for_cuda_12 ? property.offset_in_12 : property.offset;
      if (offset != 0) std::memcpy(static_cast<char*>(properties) + offset, &value, sizeof value);
    }
  });
}

}  // namespace

Runtime& the_runtime() {
  static auto* runtime = new Runtime;  // Never destroyed: host code calls it while the process exits.
  return *runtime;
}

void require(bool condition, cudaError_t status, const char* reason) {
  if (!condition) throw Refusal{status, reason};
}

cudaError_t serve(const std::function<void(Runtime&)>& work) {
  Runtime& runtime = the_runtime();
  const std::scoped_lock lock(runtime.mutex);
  try {
    work(runtime);
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    if (runtime.first_error.empty()) runtime.first_error = refusal.reason;
    return last_error = refusal.status;
  } catch (const Unsupported& error) {
    if (runtime.observer != nullptr) runtime.observer->on_unsupported(error);
    runtime.unsupported = error.what();
    return last_error = cudaErrorNotSupported;
  } catch (const Fault& fault) {
    if (runtime.observer != nullptr) runtime.observer->on_fault(fault);
    return last_error = cudaErrorLaunchFailure;
  }
}

void forbid_in_capture(const char* what, bool even_if_relaxed) {
  std::optional<Capture>& capture = the_runtime().streams.capture;
  if (!capture || (capture_mode == cudaStreamCaptureModeRelaxed && !even_if_relaxed)) return;
  if (capture->failure == nullptr) capture->failure = what;
  throw Refusal{cudaErrorStreamCaptureUnsupported, what};
}

}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : cudaGetErrorName(error);
}

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "cudaSuccess";
    case cudaErrorInvalidValue: return "cudaErrorInvalidValue";
    case cudaErrorInvalidConfiguration: return "cudaErrorInvalidConfiguration";
    case cudaErrorInvalidDevice: return "cudaErrorInvalidDevice";
    case cudaErrorInvalidDeviceFunction: return "cudaErrorInvalidDeviceFunction";
    case cudaErrorInvalidSymbol: return "cudaErrorInvalidSymbol";
    case cudaErrorMemoryAllocation: return "cudaErrorMemoryAllocation";
    case cudaErrorCooperativeLaunchTooLarge: return "cudaErrorCooperativeLaunchTooLarge";
    case cudaErrorStreamCaptureUnsupported: return "cudaErrorStreamCaptureUnsupported";
    case cudaErrorNotReady: return "cudaErrorNotReady";
    case cudaErrorNotSupported: return "cudaErrorNotSupported";
    case cudaErrorLaunchFailure: return "cudaErrorLaunchFailure";
    default: return "an error that the emulator never returns";
  }
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return serve([&](Runtime&) { std::swap(*mode, capture_mode); });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return serve([&](Runtime&) { *count = 1; });
}
cudaError_t cudaGetDevice(int* device) {
  return serve([&](Runtime&) { *device = 0; });
}
cudaError_t cudaSetDevice(int device) {
  return serve([&](Runtime&) { require_device(device); });
}
cudaError_t cudaRuntimeGetVersion(int* version) {
  return serve([&](Runtime&) { *version = CUDART_VERSION; });
}
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return serve([&](Runtime&) { *free = *total = kMemoryBytes; });
}
cudaError_t cudaDeviceSetLimit(cudaLimit /*limit*/, size_t /*value*/) { return cudaSuccess; }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*preference*/) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return serve([&](Runtime&) {
    require_device(device);
    *value = attribute_of(attribute);
  });
}

// CUDA 12's headers give the function this name.
extern "C" cudaError_t cudaGetDeviceProperties_v2(cudaDeviceProp* properties, int device) {
  return describe_device(properties, device, true);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return describe_device(properties, device, false);
}
#endif
// NOLINTEND(readability-identifier-naming)

extern "C" int fp4check_emulated_refusal(const char* function) {
  return serve([function](Runtime&) { throw fp4check::ptx::Unsupported(fmt::format("a call of {}", function)); });
}
