// Streams and events.
#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {

Stream& stream_of(cudaStream_t handle) {
  Streams& streams = the_runtime().streams;
  if (handle == nullptr || handle == cudaStreamLegacy) return streams.legacy;
  return handle == cudaStreamPerThread ? streams.per_thread() : *reinterpret_cast<Stream*>(handle);
}

namespace {

Mark& mark_of(cudaEvent_t event) {
  require(event != nullptr, cudaErrorInvalidValue, "an event is null");
  return *reinterpret_cast<Mark*>(event);
}

void await(Runtime& runtime, const Mark& mark) {
  if (mark.is_captured) forbid_in_capture("it waits for captured work", true);
  runtime.streams.finish(mark.task);
}

// A query is no wait, so the first about some work finds it under way. A loop that polls goes on to the second.
bool is_first_query(const Mark& mark) {
  const std::scoped_lock lock(the_runtime().mutex);
  return mark.task && !mark.task->is_done && !mark.is_captured && !std::exchange(mark.task->was_queried, true);
}

}  // namespace
}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return serve([&](Runtime& runtime) {
    *stream = reinterpret_cast<cudaStream_t>(&runtime.streams.create((flags & cudaStreamNonBlocking) == 0));
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* end : {least, greatest}) {
    if (end != nullptr) *end = 0;
  }
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return serve([&](Runtime& runtime) { runtime.streams.destroy(stream_of(stream)); });
}

// A stream's attributes only steer caches and priorities, so they are ignored.
cudaError_t cudaStreamSetAttribute(cudaStream_t /*stream*/, cudaStreamAttrID /*id*/,
                                   const cudaStreamAttrValue* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    runtime.streams.submit(stream_of(stream), {});
    await(runtime, stream_of(stream).end);
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return is_first_query(stream_of(stream).end) ? cudaErrorNotReady : cudaStreamSynchronize(stream);
}

cudaError_t cudaDeviceSynchronize() {
  return serve([](Runtime& runtime) {
    forbid_in_capture("it calls cudaDeviceSynchronize", true);
    runtime.streams.finish_all();
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return serve([&](Runtime&) {
    *status = stream_of(stream).end.is_captured ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return serve([&](Runtime&) { *flags = stream_of(stream).is_blocking ? cudaStreamDefault : cudaStreamNonBlocking; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t /*stream*/, int* priority) {
  *priority = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return serve([&](Runtime&) { *id = reinterpret_cast<U64>(&stream_of(stream)); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return serve(
      [&](Runtime& runtime) { runtime.streams.submit(stream_of(stream), {[=](const Moment&) { function(data); }}); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return serve([&](Runtime&) { *event = reinterpret_cast<cudaEvent_t>(new Mark); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return cudaEventCreate(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return serve([&](Runtime&) { delete &mark_of(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    runtime.streams.submit(stream_of(stream), {});
    mark_of(event) = stream_of(stream).end;
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags == cudaEventRecordDefault) return cudaEventRecord(event, stream);
  return serve([](Runtime&) { throw fp4check::ptx::Unsupported("an event that is recorded from within a graph"); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return serve([&](Runtime& runtime) { runtime.streams.submit(stream_of(stream), {}, mark_of(event)); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return serve([&](Runtime& runtime) { await(runtime, mark_of(event)); });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return event != nullptr && is_first_query(mark_of(event)) ? cudaErrorNotReady : cudaEventSynchronize(event);
}

// All variants are equally fast to a tuner, which keeps a check repeatable.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*end*/) {
  *milliseconds = 1;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
