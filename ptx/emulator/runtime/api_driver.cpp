// The part of the driver API with which Triton and other compilers load and launch what they have built. The driver
// numbers its errors and attributes as the runtime does.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string_view>

#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {
namespace {

// The driver's errors do not become the runtime's last one.
CUresult result_of(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return static_cast<CUresult>(status);
}

CUcontext the_context() { return reinterpret_cast<CUcontext>(&the_runtime()); }

template <typename Value>
CUresult answer(Value* place, Value value) {
  *place = value;
  return CUDA_SUCCESS;
}

// Null if the stand-in lacks it.
void* function_named(const std::string& name) {
  Dl_info own;
  dladdr(reinterpret_cast<void*>(&cuInit), &own);
  void* library = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  void* newer = dlsym(library, (name + "_v2").c_str());
  return newer != nullptr ? newer : dlsym(library, name.c_str());
}

}  // namespace
}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return result_of(cudaDriverGetVersion(version)); }

CUresult cuGetErrorName(CUresult error, const char** name) {
  return answer(name, cudaGetErrorName(static_cast<cudaError_t>(error)));
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return answer(text, cudaGetErrorString(static_cast<cudaError_t>(error)));
}

CUresult cuGetProcAddress(const char* name, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* found) {
  *function = function_named(name);
  if (found != nullptr)
    *found = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* found) {
  return static_cast<cudaError_t>(
      cuGetProcAddress(name, function, 0, 0, reinterpret_cast<CUdriverProcAddressQueryResult*>(found)));
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* found) {
  return cudaGetDriverEntryPointByVersion(name, function, 0, flags, found);
}

// The real runtime's private way into the driver.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  Dl_info caller{.dli_fname = "a library"};
  dladdr(__builtin_return_address(0), &caller);
  return result_of(serve([&caller](Runtime&) {
    throw fp4check::ptx::Unsupported(std::filesystem::path(caller.dli_fname).filename().string() +
                                     ", which holds a CUDA runtime of its own");
  }));
}

CUresult cuDeviceGetCount(int* count) { return answer(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return ordinal == 0 ? answer(device, 0) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  cudaDeviceProp properties;
  const cudaError_t status = cudaGetDeviceProperties(&properties, device);
  if (status == cudaSuccess) std::snprintf(name, size, "%s", properties.name);
  return result_of(status);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return result_of(cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
}

// There is one context, and it is always current.
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) { return answer(context, the_context()); }
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* is_active) {
  *flags = 0;
  return answer(is_active, 1);
}
CUresult cuCtxGetCurrent(CUcontext* context) { return answer(context, the_context()); }
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { return context == nullptr ? CUDA_SUCCESS : cuCtxGetCurrent(context); }
CUresult cuCtxGetDevice(CUdevice* device) { return answer(device, 0); }
CUresult cuCtxSynchronize() { return result_of(cudaDeviceSynchronize()); }
CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t /*value*/) { return CUDA_SUCCESS; }
CUresult cuCtxGetLimit(size_t* value, CUlimit /*limit*/) { return answer(value, size_t{1} << 20); }
CUresult cuStreamSynchronize(CUstream stream) { return result_of(cudaStreamSynchronize(stream)); }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return result_of(
      serve([&](Runtime& runtime) { *module = reinterpret_cast<CUmodule>(runtime.programs.add_image(image)); }));
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned /*count*/, CUjit_option* /*options*/,
                            void** /*values*/) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return CUDA_ERROR_FILE_NOT_FOUND;
  return cuModuleLoadData(module, std::string(std::istreambuf_iterator(file), {}).c_str());
}

CUresult cuModuleUnload(CUmodule /*module*/) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return result_of(serve([&](Runtime& runtime) {
    *function =
        static_cast<CUfunction>(runtime.programs.add_handle(reinterpret_cast<Programs::Program*>(module), name));
    require(runtime.programs.kernel_at(*function) != nullptr, cudaErrorSymbolNotFound, "a module has no such kernel");
  }));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  cudaFuncAttributes all;
  if (const cudaError_t status = cudaFuncGetAttributes(&all, function); status != cudaSuccess) return result_of(status);
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return answer(value, all.maxThreadsPerBlock);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return answer(value, static_cast<int>(all.sharedSizeBytes));
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return answer(value, static_cast<int>(all.localSizeBytes));
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return answer(value, all.numRegs);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return answer(value, all.maxDynamicSharedSizeBytes);
    default:
      return result_of(serve([attribute](Runtime&) {
        throw fp4check::ptx::Unsupported("a query of kernel attribute " + std::to_string(attribute));
      }));
  }
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return result_of(cudaFuncSetAttribute(function, static_cast<cudaFuncAttribute>(attribute), value));
}

CUresult cuFuncSetCacheConfig(CUfunction /*function*/, CUfunc_cache /*preference*/) { return CUDA_SUCCESS; }

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  return result_of(serve([&](Runtime& runtime) {
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
      throw fp4check::ptx::Unsupported("a query of pointer attribute " + std::to_string(attribute));
    if (runtime.memory.find(pointer, 0) == nullptr)
      throw Refusal{cudaErrorInvalidValue, "a pointer is not the device's"};
    *static_cast<CUdeviceptr*>(value) = pointer;
  }));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction function, void** arguments, void** extra) {
  if (extra != nullptr)
    return result_of(
        serve([](Runtime&) { throw fp4check::ptx::Unsupported("a launch whose arguments are one buffer"); }));
  const cudaLaunchConfig_t configuration{{launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                                         {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                                         launch->sharedMemBytes,
                                         launch->hStream,
                                         reinterpret_cast<cudaLaunchAttribute*>(launch->attrs),
                                         launch->numAttrs};
  return result_of(cudaLaunchKernelExC(&configuration, function, arguments));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** arguments,
                        void** extra) {
  const CUlaunchConfig launch{grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream};
  return cuLaunchKernelEx(&launch, function, arguments, extra);
}
// NOLINTEND(readability-identifier-naming)
