// A libcuda.so.1 to preload. It shows fp4check one GPU, and gives workers the CPU in its place.
// If STAND_IN_FAILURE is set, the GPU fails in that way for every process once some worker has made 20 calls.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/errors.hpp"
#include "harness/worker/device.hpp"

// NOLINTNEXTLINE(readability-redundant-declaration): weak, since only a worker has it.
[[gnu::weak]] void fp4check_worker_replace_gpu(std::unique_ptr<fp4check::worker::Device> (*open)());

namespace fp4check::worker {
namespace {

constexpr const char* kMarker = "gpu-is-gone";

bool fails_with(std::string_view failure) {
  return std::filesystem::exists(kMarker) && failure == std::getenv("STAND_IN_FAILURE");
}

class StandInGpu final : public Device {
 public:
  StandInGpu() {
    if (fails_with("hang")) pause();
    if (fails_with("fault") || fails_with("signal")) throw CannotCheck("opening the GPU: it fell off the bus");
  }

  std::int64_t page_size() const override { return host_->page_size(); }
  Address reserve(std::int64_t size) override { return host_->reserve(size); }
  void map(Address address, std::int64_t size) override { host_->map(address, size); }
  void unmap(Address address, std::int64_t size) override { host_->unmap(address, size); }
  void fill(Address address, std::int64_t size, std::uint8_t byte) override { host_->fill(address, size, byte); }

  JobResult run(const Job& job) override {
    if (++calls_ > 20 && std::getenv("STAND_IN_FAILURE") != nullptr) std::ofstream(kMarker).put('\n');
    if (fails_with("hang")) pause();
    if (fails_with("signal")) raise(SIGBUS);
    if (fails_with("upload")) throw CannotCheck("uploading: unknown error");
    if (fails_with("fault")) return {.fault = "unspecified launch failure"};
    if (fails_with("status")) return {.status = FP4CHECK_ERROR};
    JobResult result = host_->run(job);
    if (fails_with("outputs")) std::ranges::fill(job.result, 0xFF);
    return result;
  }

 private:
  std::unique_ptr<Device> host_ = open_host_device();
  int calls_ = 0;
};

[[gnu::constructor]] void replace_gpu() {
  if (&fp4check_worker_replace_gpu == nullptr) return;
  fp4check_worker_replace_gpu([]() -> std::unique_ptr<Device> { return std::make_unique<StandInGpu>(); });
}

}  // namespace
}  // namespace fp4check::worker

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
extern "C" {
int cuInit(unsigned /*flags*/) { return 0; }

int cuDeviceGet(int* device, int index) {
  *device = index;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kMajorVersion = 75;
  *value = attribute == kMajorVersion ? 9 : 0;
  return 0;
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  *bytes = std::size_t{1} << 36;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
