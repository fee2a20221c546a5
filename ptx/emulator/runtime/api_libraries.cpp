// Code that is loaded as a library, which is how the CuTe DSL does it. A library is a module, and its kernel a
// function.
#include <cuda.h>

#include "ptx/emulator/runtime/api.hpp"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): CUDA's names.
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption* /*options*/,
                                void** /*values*/, unsigned /*count*/, cudaLibraryOption* /*library_options*/,
                                void** /*library_values*/, unsigned /*library_count*/) {
  return static_cast<cudaError_t>(cuModuleLoadData(reinterpret_cast<CUmodule*>(library), image));
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return static_cast<cudaError_t>(
      cuModuleGetFunction(reinterpret_cast<CUfunction*>(kernel), reinterpret_cast<CUmodule>(library), name));
}

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(function));
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t /*library*/) { return cudaSuccess; }
CUresult cuLibraryUnload(CUlibrary /*library*/) { return CUDA_SUCCESS; }

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value,
                                            int /*device*/) {
  return cudaFuncSetAttribute(kernel, attribute, value);
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice /*device*/) {
  return cuFuncGetAttribute(value, attribute, reinterpret_cast<CUfunction>(kernel));
}

// The host code that the CuTe DSL compiles calls CUDA under these names.
extern "C" {
int _cudaLibraryLoadData(cudaLibrary_t* library, const void* image) {
  return cuModuleLoadData(reinterpret_cast<CUmodule*>(library), image);
}
int _cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return cudaLibraryGetKernel(kernel, library, name);
}
int _cudaLibraryUnload(cudaLibrary_t library) { return cudaLibraryUnload(library); }
int _cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
  return cuKernelGetAttribute(value, attribute, kernel, device);
}
int _cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(kernel, attribute, value);
}
int _cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(function, attribute, value);
}
int _cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                   size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}
int _cudaLaunchKernelEx(const cudaLaunchConfig_t* configuration, const void* function, void** arguments) {
  return cudaLaunchKernelExC(configuration, function, arguments);
}
int _cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                            const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                            const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                            CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill filling) {
  return cuTensorMapEncodeTiled(map, type, rank, address, sizes, strides, box, steps, interleave, swizzle, promotion,
                                filling);
}
// With TVM-FFI, the first call of a function loads its library through this.
int cuda_dialect_init_library_once(cudaLibrary_t* library, int (*create)(cudaLibrary_t*),
                                   int (*load_to_device)(cudaLibrary_t*, int),
                                   void (*raise)(const char* kind, const char* message)) {
  if (*library != nullptr) return cudaSuccess;
  int status = create(library);
  if (status == cudaSuccess) status = load_to_device(library, 0);
  if (status == cudaSuccess) return status;
  *library = nullptr;
  raise("RuntimeError", cudaGetErrorName(static_cast<cudaError_t>(status)));
  return status;
}
void cuda_dialect_unload_library_once(cudaLibrary_t* /*library*/) {}
int _cudaGetDevice(int* device) { return cudaGetDevice(device); }
int _cudaSetDevice(int device) { return cudaSetDevice(device); }
int _cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return cudaDeviceGetAttribute(value, attribute, device);
}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
