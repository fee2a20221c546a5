#include "harness/worker/activity.hpp"

#include <cupti.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "reference/errors.hpp"

namespace fp4check::worker {
namespace {

// CUPTI calls back on threads of its own, and passes no pointer of ours.
std::mutex finished_mutex;
std::vector<DeviceWork> finished;

// Loaded only when needed. By its bare name first, which finds PyTorch's copy if that is in the process.
void* open_cupti() {
  const std::string name = fmt::format("libcupti.so.{}", CUDA_VERSION / 1000);
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  const char* home = std::getenv("CUDA_HOME");
  for (const char* toolkit : {home == nullptr ? FP4CHECK_TOOLKIT_DIR : home, FP4CHECK_TOOLKIT_DIR, "/usr/local/cuda"}) {
    for (const char* folder : {"lib64", "extras/CUPTI/lib64", "lib"}) {
      if (void* library = dlopen(fmt::format("{}/{}/{}", toolkit, folder, name).c_str(), RTLD_NOW)) return library;
    }
  }
  throw CannotCheck(fmt::format("{} of the CUDA Toolkit was not found; set CUDA_HOME or LD_LIBRARY_PATH", name));
}

template <typename Function>
Function* cupti_function(const char* name) {
  static void* const library = open_cupti();
  void* function = dlsym(library, name);
  if (function == nullptr) throw CannotCheck(fmt::format("CUPTI lacks {}", name));
  return reinterpret_cast<Function*>(function);
}

void require(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* text = "unknown error";
  cupti_function<decltype(cuptiGetResultString)>("cuptiGetResultString")(result, &text);
  throw CannotCheck(fmt::format("CUPTI cannot record the GPU's work: {}", text));
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = 1 << 16;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

// Later versions of these records only append fields.
template <typename Record>
DeviceWork work_of(const CUpti_Activity* activity) {
  const auto* record = reinterpret_cast<const Record*>(activity);
  return {record->start, record->end};
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t used) {
  static const auto next_record = cupti_function<decltype(cuptiActivityGetNextRecord)>("cuptiActivityGetNextRecord");
  const std::scoped_lock lock(finished_mutex);
  for (CUpti_Activity* activity = nullptr; next_record(buffer, used, &activity) == CUPTI_SUCCESS;) {
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      finished.push_back(work_of<CUpti_ActivityKernel9>(activity));
    if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) finished.push_back(work_of<CUpti_ActivityMemcpy5>(activity));
    if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) finished.push_back(work_of<CUpti_ActivityMemset4>(activity));
  }
  std::free(buffer);
}

}  // namespace

void record_device_work() {
  static bool recording = false;
  if (recording) return;
  require(cupti_function<decltype(cuptiActivityRegisterCallbacks)>("cuptiActivityRegisterCallbacks")(give_buffer,
                                                                                                     take_buffer));
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
    require(cupti_function<decltype(cuptiActivityEnable)>("cuptiActivityEnable")(kind));
  }
  recording = true;
}

std::vector<DeviceWork> take_device_work() {
  static const auto flush = cupti_function<decltype(cuptiActivityFlushAll)>("cuptiActivityFlushAll");
  require(flush(0));
  const std::scoped_lock lock(finished_mutex);
  return std::exchange(finished, {});
}

double busy_seconds(std::vector<DeviceWork> work) {
  std::ranges::sort(work, {}, &DeviceWork::start);
  std::uint64_t busy = 0;
  std::uint64_t until = 0;
  for (const DeviceWork& item : work) {
    if (item.end > until) busy += item.end - std::max(item.start, until);
    until = std::max(until, item.end);
  }
  return static_cast<double>(busy) * 1e-9;
}

}  // namespace fp4check::worker
