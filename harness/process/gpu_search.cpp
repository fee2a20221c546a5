#include "harness/process/gpu_search.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <sstream>

#include "base/subprocess.hpp"

namespace fp4check {
namespace {

// Calls a function of the driver's stable C interface, and returns its status.
template <typename... Arguments>
int call_driver(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function == nullptr ? -1 : function(arguments...);
}

int architecture_of(void* driver, int device) {
  constexpr int kMajorAttribute = 75;
  constexpr int kMinorAttribute = 76;
  int major = 0;
  int minor = 0;
  call_driver(driver, "cuDeviceGetAttribute", &major, kMajorAttribute, device);
  call_driver(driver, "cuDeviceGetAttribute", &minor, kMinorAttribute, device);
  return major * 10 + minor;
}

std::vector<std::string> gpus_like(void* driver, int first) {
  std::istringstream listed(environment_variable("CUDA_VISIBLE_DEVICES"));
  int count = 0;
  call_driver(driver, "cuDeviceGetCount", &count);
  std::vector<std::string> names;
  for (int index = 0; index < count; ++index) {
    std::string name;
    if (!std::getline(listed, name, ',')) name = std::to_string(index);
    int device = 0;
    call_driver(driver, "cuDeviceGet", &device, index);
    if (architecture_of(driver, device) == architecture_of(driver, first)) names.push_back(name);
  }
  return names;
}

GpuSearch ask_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return {std::nullopt, "no NVIDIA driver is installed (libcuda.so.1 was not found)"};
  int device = 0;
  int status = call_driver(driver, "cuInit", 0U);
  if (status == 0) status = call_driver(driver, "cuDeviceGet", &device, 0);
  if (status != 0) {
    const char* reason = nullptr;
    call_driver(driver, "cuGetErrorString", status, &reason);
    return {std::nullopt, fmt::format("the NVIDIA driver says: {}", reason == nullptr ? "unknown error" : reason)};
  }
  std::array<char, 256> name{};
  int version = 0;
  std::size_t memory = 0;
  call_driver(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  call_driver(driver, "cuDeviceTotalMem_v2", &memory, device);
  call_driver(driver, "cuDriverGetVersion", &version);
  return {Gpu{name.data(), architecture_of(driver, device), fmt::format("{}.{}", version / 1000, version % 1000 / 10),
              static_cast<std::int64_t>(memory)},
          "", gpus_like(driver, device)};
}

}  // namespace

const GpuSearch& find_gpu() {
  static const GpuSearch search = ask_driver();
  return search;
}

}  // namespace fp4check
