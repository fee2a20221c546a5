// Allocations and copies.
#include <fmt/core.h>

#include <cstring>
#include <vector>

#include "ptx/emulator/races/global_watch.hpp"
#include "ptx/emulator/runtime/api.hpp"

namespace fp4check::ptx::emulator {
namespace {

constexpr std::size_t kLargestAllocation = std::size_t{128} << 30;

U64 address_of(const void* pointer) { return reinterpret_cast<U64>(pointer); }

void* allocate(Runtime& runtime, std::size_t size) {
  if (size > kLargestAllocation) throw Unsupported("an allocation of more than 128 GiB");
  return reinterpret_cast<void*>(
      runtime.memory.allocate("an allocation", size, runtime.conditions.clears_allocations).begin);
}

void release(Runtime& runtime, void* pointer) {
  require(pointer == nullptr || runtime.memory.free(address_of(pointer)), cudaErrorInvalidValue,
          "it frees what is no allocation");
}

U8* device_bytes(Runtime& runtime, const Moment& moment, U64 address, std::size_t size, bool writes) {
  const Region* region = &region_for(runtime, address, size, writes, "a copy or memset of its host code");
  watch_transfer(moment, *region, address - region->begin, size, writes ? Use::kWrite : Use::kRead,
                 writes ? "a copy or memset writes" : "a copy reads");
  return region->bytes + (address - region->begin);
}

void fill(U8* bytes, int value, std::size_t size) {
  if (size <= kMostBytesAtOnce) return void(std::memset(bytes, value, size));
  if (value != 0) throw Unsupported("a memset of more than 4 GiB to other bytes than zero");
  clear_lazily(bytes, size);
}

// A sample leaves out what is huge, and copies of what it has left out.
bool is_left_out(Runtime& runtime, const Moment& moment, std::size_t bytes, bool is_a_copy) {
  constexpr std::size_t kHugeBytes = 32 << 20;
  Sample* sample = runtime.conditions.sample;
  if (sample == nullptr || (bytes < kHugeBytes && !(is_a_copy && sample->is_partial()))) return false;
  sample->leave_partial(moment.task, false);
  return true;
}

struct Side {
  U64 address = 0;
  std::size_t pitch = 0;
  bool is_pageable = false;  // Host memory that no kernel can reach.

  U8* row(Runtime& runtime, const Moment& moment, std::size_t index, std::size_t width, bool writes) const {
    if (is_pageable) return reinterpret_cast<U8*>(address + index * pitch);
    return device_bytes(runtime, moment, address + index * pitch, width, writes);
  }
};

void copy(Runtime& runtime, Side to, Side from, std::size_t width, std::size_t height, cudaMemcpyKind kind,
          Stream& stream) {
  if (width == 0 || height == 0) return;
  const auto is_unknown = [&memory = runtime.memory](U64 address) {
    return memory.find(address, 1) == nullptr && !memory.was_freed(address);
  };
  to.is_pageable = kind != cudaMemcpyHostToDevice && kind != cudaMemcpyDeviceToDevice && is_unknown(to.address);
  from.is_pageable = kind != cudaMemcpyDeviceToHost && kind != cudaMemcpyDeviceToDevice && is_unknown(from.address);
  // Pageable memory is read before the call returns, but by a graph each time it runs.
  std::vector<U8> staged;
  if (from.is_pageable && !stream.end.is_captured) {
    const U8* first = reinterpret_cast<const U8*>(from.address);
    staged.assign(first, first + (height - 1) * from.pitch + width);
  }
  const TaskRef task = runtime.streams.submit(
      stream, {[=, &runtime](const Moment& moment) {
        if (is_left_out(runtime, moment, width * height, true)) {
          if (to.is_pageable) runtime.observer->on_giving_up();
          return;
        }
        for (std::size_t i = 0; i < height; ++i) {
          const U8* source = staged.empty() ? from.row(runtime, moment, i, width, false) : &staged[i * from.pitch];
          std::memmove(to.row(runtime, moment, i, width, true), source, width);
        }
      }});
  if (to.is_pageable && !stream.end.is_captured) runtime.streams.finish(task);
}

U64 symbol_address(Runtime& runtime, const void* symbol) {
  const U64 address = runtime.programs.variable_at(symbol);
  require(address != 0, cudaErrorInvalidSymbol, "a symbol names no device variable");
  return address;
}

bool is_on_device(const void* pointer) {
  const std::scoped_lock lock(the_runtime().mutex);
  const Region* region = the_runtime().memory.find(address_of(pointer), 1);
  return region != nullptr && region->begin != address_of(region->bytes);
}

// A copy within the device returns at once, even if its name has no Async.
cudaError_t and_wait(cudaError_t status, bool is_within_device) {
  return status == cudaSuccess && !is_within_device ? cudaStreamSynchronize(nullptr) : status;
}

}  // namespace

const Region& region_for(Runtime& runtime, U64 address, U64 size, bool writes, std::string_view who) {
  const Region* region = runtime.memory.find(address, size);
  if (region == nullptr) {
    const auto [where, offset] = runtime.memory.describe_miss(address, size);
    const std::string cause = fmt::format("{} {} {}", who, writes ? "writes" : "reads", where);
    throw Fault(FaultKind::kOutside, cause, fmt::format("{} ({} bytes at {})", cause, size, offset));
  }
  const bool is_constant = (address & kWindowBits) == 0;
  if (writes && !region->is_writable && !is_constant) {
    const std::string cause = fmt::format("{} writes to the read-only {}", who, region->name);
    throw Fault(FaultKind::kStrayWrite, cause, cause);
  }
  return *region;
}

}  // namespace fp4check::ptx::emulator

using namespace fp4check::ptx::emulator;

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
cudaError_t cudaMalloc(void** pointer, size_t size) {
  return serve([&](Runtime& runtime) {
    forbid_in_capture("it calls cudaMalloc");
    *pointer = allocate(runtime, size);
  });
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return serve([&](Runtime& runtime) {
    forbid_in_capture("it allocates pinned or managed memory");
    *pointer = runtime.memory.allocate_on_host("an allocation", size).bytes;
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) { return cudaHostAlloc(pointer, size, 0); }
cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  return cudaHostAlloc(pointer, size, flags);
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  *device = host;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  return serve([&](Runtime& runtime) {
    if (pointer == nullptr) return;
    forbid_in_capture("it calls cudaFree");
    runtime.streams.finish_all();
    release(runtime, pointer);
  });
}

cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t /*stream*/) {
  return serve([&](Runtime& runtime) { *pointer = allocate(runtime, size); });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    require(pointer == nullptr || runtime.memory.find(address_of(pointer), 0), cudaErrorInvalidValue,
            "it frees what is no allocation");
    const auto free = [pointer, &runtime] { runtime.memory.free(address_of(pointer)); };
    if (stream_of(stream).end.is_captured) {
      runtime.streams.capture->clean_ups.emplace_back(free);
    } else {
      runtime.streams.submit(
          stream_of(stream), {[=, &runtime](const Moment& moment) {
            const Region* region = runtime.memory.find(address_of(pointer), 0);
            if (region != nullptr && region->size <= kMostBytesAtOnce && runtime.conditions.sample == nullptr)
              watch_transfer(moment, *region, 0, region->size, Use::kWrite, "cudaFreeAsync frees");
            free();
          }});
    }
  });
}

// There is one pool, and it keeps nothing.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int /*device*/) {
  *pool = reinterpret_cast<cudaMemPool_t>(&the_runtime().memory);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) { return cudaDeviceGetDefaultMemPool(pool, device); }
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return cudaDeviceGetDefaultMemPool(pool, 0);
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t /*pool*/) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr attribute, void* value) {
  std::memset(value, 0, attribute < cudaMemPoolAttrReleaseThreshold ? sizeof(int) : sizeof(U64));
  return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, size_t /*bytes*/) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t /*pool*/, cudaStream_t stream) {
  return cudaMallocAsync(pointer, size, stream);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return serve([&](Runtime& runtime) {
    *attributes = {};
    const Region* region = runtime.memory.find(address_of(pointer), 1);
    if (region == nullptr) return;
    const bool is_on_host = region->begin == address_of(region->bytes);
    attributes->type = is_on_host ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    attributes->devicePointer = const_cast<void*>(pointer);
    attributes->hostPointer = is_on_host ? attributes->devicePointer : nullptr;
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    require(width <= to_pitch && width <= from_pitch, cudaErrorInvalidValue,
            "a copy's rows are wider than their pitch");
    copy(runtime, {address_of(to), to_pitch}, {address_of(from), from_pitch}, width, height, kind, stream_of(stream));
  });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return and_wait(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr),
                  is_on_device(to) && is_on_device(from));
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return and_wait(cudaMemcpyAsync(to, from, size, kind, nullptr), is_on_device(to) && is_on_device(from));
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    require(width <= pitch, cudaErrorInvalidValue, "a memset's rows are wider than their pitch");
    runtime.streams.submit(stream_of(stream), {[=, &runtime](const Moment& moment) {
                             if (is_left_out(runtime, moment, width * height, false)) return;
                             for (std::size_t i = 0; i < height && width > 0; ++i)
                               fill(device_bytes(runtime, moment, address_of(to) + i * pitch, width, true), value,
                                    width);
                           }});
  });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return cudaMemset2DAsync(to, size, value, size, 1, stream);
}
cudaError_t cudaMemset(void* to, int value, size_t size) { return cudaMemsetAsync(to, value, size, nullptr); }

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return serve([&](Runtime& runtime) { *pointer = reinterpret_cast<void*>(symbol_address(runtime, symbol)); });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return serve([&](Runtime& runtime) { *size = runtime.memory.find(symbol_address(runtime, symbol), 0)->size; });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    copy(runtime, {symbol_address(runtime, symbol) + offset}, {address_of(from)}, size, 1, kind, stream_of(stream));
  });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return serve([&](Runtime& runtime) {
    copy(runtime, {address_of(to)}, {symbol_address(runtime, symbol) + offset}, size, 1, kind, stream_of(stream));
  });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
  return and_wait(cudaMemcpyToSymbolAsync(symbol, from, size, offset, kind, nullptr), is_on_device(from));
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  return and_wait(cudaMemcpyFromSymbolAsync(to, symbol, size, offset, kind, nullptr), is_on_device(to));
}
// NOLINTEND(readability-identifier-naming)
