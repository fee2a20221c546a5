#include "harness/worker/activity.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "harness/worker/cupti.hpp"

namespace fp4check::worker {
namespace {

// CUPTI calls back on threads of its own, and passes no pointer of ours.
std::mutex finished_mutex;
std::vector<DeviceWork> finished;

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
  static const auto next_record = FP4CHECK_CUPTI(cuptiActivityGetNextRecord);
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
  require(FP4CHECK_CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer));
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
    require(FP4CHECK_CUPTI(cuptiActivityEnable)(kind));
  }
  recording = true;
}

std::vector<DeviceWork> take_device_work() {
  static const auto flush = FP4CHECK_CUPTI(cuptiActivityFlushAll);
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
