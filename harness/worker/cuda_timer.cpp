#include <dlfcn.h>

#include <filesystem>

#include "fp4check/kernel.h"
#include "harness/worker/activity.hpp"
#include "harness/worker/cuda_errors.hpp"
#include "harness/worker/timer.hpp"

namespace fp4check::worker {
namespace {

// kernels/yardstick/read_only.cu, which is built beside this library.
void* yardstick_function(const char* name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&make_cuda_timer), &self);
  void* library = dlopen(std::filesystem::path(self.dli_fname).replace_filename("read_only.so").c_str(), RTLD_NOW);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr) throw CannotCheck(std::string("the read-only kernel does not load: ") + dlerror());
  return function;
}

class CudaTimer final : public Timer {
 public:
  CudaTimer() {
    constexpr std::int64_t kCacheFills = 8;
    int cache_bytes = 0;
    void* evictor = nullptr;
    require(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0), "querying the GPU");
    require(cudaMalloc(&evictor, kCacheFills * cache_bytes), "allocating a buffer");
    require(cudaMemset(evictor, 1, kCacheFills * cache_bytes), "filling a buffer");
    evictor_ = {reinterpret_cast<Address>(evictor), kCacheFills * cache_bytes};
    record_device_work();
  }

  double cold_seconds(const std::function<void()>& work) override {
    read(0, {evictor_, ReadRange()});  // By reading, so that no dirty line has to be written back on the clock.
    require(cudaDeviceSynchronize(), "emptying the cache");
    (void)take_device_work();
    work();
    require(cudaDeviceSynchronize(), "a timed call");
    return busy_seconds(take_device_work());
  }

  int read_variants() const override { return count_variants_(); }

  void read(int variant, const ReadRanges& ranges) override {
    const auto& [first, second] = ranges;
    if (read_(variant, reinterpret_cast<void*>(first.address), first.size, reinterpret_cast<void*>(second.address),
              second.size, nullptr) != FP4CHECK_OK) {
      throw CannotCheck("the read-only kernel failed");
    }
  }

 private:
  using Read = int(int, const void*, std::size_t, const void*, std::size_t, void*);

  Read* read_ = reinterpret_cast<Read*>(yardstick_function("fp4check_read_only"));
  int (*count_variants_)() = reinterpret_cast<int (*)()>(yardstick_function("fp4check_read_only_variants"));
  ReadRange evictor_;
};

}  // namespace

std::unique_ptr<Timer> make_cuda_timer() { return std::make_unique<CudaTimer>(); }

}  // namespace fp4check::worker
