// Runs every rewrite on the device. The driver compiles the PTX, so no compiler need be installed.
#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include "ptx/lowering/lowering.hpp"
#include "tests/toolchain/lowering_forms.hpp"

namespace fp4check {
namespace {

constexpr int kOldestDevice = 80;  // Every rule applies to it, and any later device runs its PTX.

void check_cuda(cudaError_t status, std::string_view doing) {
  if (status != cudaSuccess) throw std::runtime_error(fmt::format("{}: {}", doing, cudaGetErrorName(status)));
}

using DeviceMemory = std::unique_ptr<void, decltype(&cudaFree)>;

DeviceMemory allocate(std::size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), "allocating on the GPU");
  return {memory, cudaFree};
}

class LoweredModule {
 public:
  explicit LoweredModule(std::span<const LoweringForm> forms)
      : ptx_(ptx::lower_ptx(module_of(forms, "8.0"), kOldestDevice).text) {
    cudaLibrary_t library = nullptr;
    check_cuda(cudaLibraryLoadData(&library, ptx_.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0), "loading PTX");
    library_.reset(library);
  }

  [[nodiscard]] cudaError_t run(std::size_t form, void* inputs, void* outputs, std::size_t threads) const {
    cudaKernel_t kernel = nullptr;
    check_cuda(cudaLibraryGetKernel(&kernel, library_.get(), fmt::format("form_{}", form).c_str()), "finding a kernel");
    std::array<void*, 2> arguments{static_cast<void*>(&inputs), static_cast<void*>(&outputs)};
    const dim3 blocks(static_cast<unsigned>(threads / kFormBlockThreads));
    check_cuda(cudaLaunchKernel(kernel, blocks, dim3(kFormBlockThreads), arguments.data(), 0, nullptr), "launching");
    return cudaDeviceSynchronize();
  }

 private:
  std::string ptx_;  // The driver may read it as late as the first launch.
  std::unique_ptr<std::remove_pointer_t<cudaLibrary_t>, decltype(&cudaLibraryUnload)> library_{nullptr,
                                                                                               cudaLibraryUnload};
};

std::string hexadecimal(const ThreadWords& words) {
  std::string text;
  for (const std::uint32_t word : words) text += fmt::format(" {:08x}", word);
  return text;
}

TEST(LoweredPtx, GivesTheHostsResultInEveryForm) {
  const std::vector<LoweringForm> forms = lowering_forms();
  const std::vector<ThreadWords> inputs = lowering_inputs();
  std::vector<ThreadWords> outputs(inputs.size());
  const std::size_t bytes = inputs.size() * sizeof(ThreadWords);
  const DeviceMemory device_inputs = allocate(bytes);
  const DeviceMemory device_outputs = allocate(bytes);
  check_cuda(cudaMemcpy(device_inputs.get(), inputs.data(), bytes, cudaMemcpyHostToDevice), "uploading");
  const LoweredModule lowered(forms);

  for (std::size_t index = 0; index < forms.size(); ++index) {
    const LoweringForm& form = forms[index];
    check_cuda(cudaMemset(device_outputs.get(), kUnwritten & 0xFF, bytes), "poisoning");
    check_cuda(lowered.run(index, device_inputs.get(), device_outputs.get(), inputs.size()), form.ptx);
    check_cuda(cudaMemcpy(outputs.data(), device_outputs.get(), bytes, cudaMemcpyDeviceToHost), "downloading");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::size_t lane = i % kWarpSize;
      const ThreadWords expected = form.expected(std::span(inputs).subspan(i - lane, kWarpSize), lane);
      if (same_result(outputs[i], expected, form.lanes)) continue;
      ADD_FAILURE() << form.ptx << "\n   input" << hexadecimal(inputs[i]) << "\n     got" << hexadecimal(outputs[i])
                    << "\nexpected" << hexadecimal(expected);
      break;
    }
  }
}

[[noreturn]] void copy_with_offsets(std::size_t input_offset, std::size_t output_offset) {
  const std::array forms{
      LoweringForm{"ld.global.v4.b64 {%d0, %d1, %d2, %d3}, [%in]; st.global.v4.b64 [%out], {%d3, %d2, %d1, %d0};"}};
  const std::size_t bytes = (kFormBlockThreads + 1) * sizeof(ThreadWords);
  const DeviceMemory inputs = allocate(bytes);
  const DeviceMemory outputs = allocate(bytes);
  const LoweredModule lowered(forms);
  const cudaError_t status = lowered.run(0, static_cast<char*>(inputs.get()) + input_offset,
                                         static_cast<char*>(outputs.get()) + output_offset, kFormBlockThreads);
  fmt::print(stderr, "{}\n", cudaGetErrorName(status));
  std::_Exit(EXIT_SUCCESS);
}

// A fault spoils its process's CUDA context, so each runs in a new process.
TEST(LoweredPtxDeathTest, AWideAccessFaultsWhenOnlyHalfAligned) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(copy_with_offsets(16, 0), testing::ExitedWithCode(0), "cudaErrorMisalignedAddress");
  EXPECT_EXIT(copy_with_offsets(0, 16), testing::ExitedWithCode(0), "cudaErrorMisalignedAddress");
}

}  // namespace
}  // namespace fp4check
