#include "base/machine.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <new>
#include <sstream>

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
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream listed(visible == nullptr ? "" : visible);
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

// In bytes, by the flag of ulimit.
std::vector<std::pair<char, rlim_t>> finite_memory_limits() {
  std::vector<std::pair<char, rlim_t>> limits;
  for (const auto& [flag, resource] : {std::pair('v', RLIMIT_AS), std::pair('d', RLIMIT_DATA)}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) limits.emplace_back(flag, limit.rlim_cur);
  }
  return limits;
}

}  // namespace

const GpuSearch& find_gpu() {
  static const GpuSearch search = ask_driver();
  return search;
}

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::int64_t host_memory_bytes() {
  rlim_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const auto& [flag, limit] : finite_memory_limits()) bytes = std::min(bytes, limit);
  return static_cast<std::int64_t>(bytes);
}

std::string memory_limits() {
  std::string flags;
  for (const auto& [flag, limit] : finite_memory_limits()) flags += fmt::format(" -{} {}", flag, limit / 1024);
  return flags.empty() ? "" : "ulimit" + flags;
}

std::string with_memory_limits(const std::exception& error) {
  const std::string message = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
  const std::string limits = memory_limits();
  return limits.empty() ? message : fmt::format("{} (memory is limited by `{}`)", message, limits);
}

std::string signs_of_progress(pid_t worker) {
  // The fields of proc_pid_stat(5), counted from the one after the name.
  constexpr std::size_t kGroup = 2, kUserTime = 11, kMappedBytes = 20, kResidentPages = 21;
  const std::string group = std::to_string(getpgid(worker));
  std::string signs;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    std::istringstream rest(line.substr(line.rfind(')') + 1));
    const std::vector<std::string> fields{std::istream_iterator<std::string>(rest), {}};
    if (fields.size() <= kResidentPages || fields[kGroup] != group) continue;
    const std::string process = entry.path().filename();
    signs += fmt::format("{} {} {} {}\n", process, fields[kMappedBytes], fields[kResidentPages],
                         process == std::to_string(worker) ? "" : fields[kUserTime]);
  }
  return signs;
}

std::filesystem::path support_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "fp4check";
}

}  // namespace fp4check
