#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include "tests/ptx/emulator/probe.hpp"

namespace fp4check::testing {
namespace {

void check_cuda(cudaError_t status, const char* log = "") {
  if (status != cudaSuccess) throw std::runtime_error(std::string(cudaGetErrorName(status)) + " " + log);
}

std::shared_ptr<void> allocate(std::size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMallocAsync(&memory, bytes + 1, cudaStreamPerThread));
  return {memory, [](void* own) { cudaFreeAsync(own, cudaStreamPerThread); }};
}

// The driver is looked up, so that the program starts on a machine that has none.
void upload_map(const ProbeTensor& tensor, void* in, void* out) {
  constexpr unsigned kDriverVersion = 12000;
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, kDriverVersion, cudaEnableDefault));
  std::vector<std::uint64_t> strides = tensor.strides;
  strides.push_back(0);  // The driver wants an array even at rank 1.
  const std::vector<std::uint32_t> steps(tensor.sizes.size(), 1);
  CUtensorMap map{};
  const CUresult status = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function)(
      &map, static_cast<CUtensorMapDataType>(tensor.type), steps.size(),
      tensor.is_output ? out : static_cast<char*>(in) + ProbeTensor::kStart, tensor.sizes.data(), strides.data(),
      tensor.box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, static_cast<CUtensorMapSwizzle>(tensor.swizzle),
      CU_TENSOR_MAP_L2_PROMOTION_NONE, static_cast<CUtensorMapFloatOOBfill>(tensor.fills_with_nan));
  if (status != CUDA_SUCCESS) throw std::runtime_error("the driver refuses the tensor map");
  check_cuda(cudaMemcpyAsync(in, &map, sizeof map, cudaMemcpyHostToDevice, cudaStreamPerThread));
}

}  // namespace

std::vector<std::uint8_t> run_on_gpu(const Probe& probe) {
  std::array<char, 2000> log{};
  std::array options{cudaJitErrorLogBuffer, cudaJitErrorLogBufferSizeBytes};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  cudaLibrary_t library = nullptr;
  check_cuda(cudaLibraryLoadData(&library, probe.ptx.c_str(), options.data(), values.data(), 2, nullptr, nullptr, 0),
             log.data());
  const std::unique_ptr<std::remove_pointer_t<cudaLibrary_t>, decltype(&cudaLibraryUnload)> owner(library,
                                                                                                  cudaLibraryUnload);
  cudaKernel_t kernel = nullptr;
  check_cuda(cudaLibraryGetKernel(&kernel, library, "probe"), log.data());

  std::vector<std::uint8_t> output(probe.output_bytes);
  const std::shared_ptr<void> in = allocate(probe.input.size());
  const std::shared_ptr<void> out = allocate(output.size());
  std::array pointers{in.get(), out.get()};
  std::array arguments{static_cast<void*>(&pointers[0]), static_cast<void*>(&pointers[1])};
  check_cuda(
      cudaMemcpyAsync(in.get(), probe.input.data(), probe.input.size(), cudaMemcpyHostToDevice, cudaStreamPerThread));
  if (probe.tensor) upload_map(*probe.tensor, in.get(), out.get());
  check_cuda(cudaMemsetAsync(out.get(), 0, output.size(), cudaStreamPerThread));
  check_cuda(cudaLaunchKernel(kernel, probe.blocks, probe.threads, arguments.data(), 0, cudaStreamPerThread),
             log.data());
  check_cuda(cudaMemcpyAsync(output.data(), out.get(), output.size(), cudaMemcpyDeviceToHost, cudaStreamPerThread));
  check_cuda(cudaStreamSynchronize(cudaStreamPerThread));
  return output;
}

}  // namespace fp4check::testing
