// The yardstick for speed: kernels that read two buffers once and do nothing else. The fastest variant counts.
//
// Variant 0 is also the way to empty the L2 cache: run it over a buffer several times that size. The others cannot,
// since the lines that they load are the first to be evicted, and so leave older lines where they are.
#include <cuda_runtime.h>
#include <fp4check/kernel.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "../common/launch.cuh"
#include "../common/load.cuh"

namespace fp4check::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kChunkBytes = sizeof(uint4);

struct Buffer {
  const std::uint8_t* data;
  std::size_t bytes;
};

// A store that may happen keeps the loads alive. Nothing reads it.
__device__ std::uint32_t sink;

__device__ __forceinline__ std::uint32_t read_last_bytes(Buffer buffer) {
  const std::size_t index = buffer.bytes / kChunkBytes * kChunkBytes + threadIdx.x;
  return index < buffer.bytes ? __ldg(buffer.data + index) : 0;
}

enum class Caching { kOrdinary, kStreaming };

// Each thread has `Loads` chunks in flight.
template <int Loads, Caching Policy>
__global__ void __launch_bounds__(kThreads) read_only(const Buffer first, const Buffer second) {
  constexpr std::size_t kTile = std::size_t{kThreads} * Loads;
  const std::size_t boundary = first.bytes / kChunkBytes;
  const std::size_t chunks = boundary + second.bytes / kChunkBytes;
  std::uint32_t digest = 0;
#pragma unroll 1
  for (std::size_t start = blockIdx.x * kTile + threadIdx.x; start < chunks; start += gridDim.x * kTile) {
    uint4 words[Loads] = {};
#pragma unroll
    for (int load = 0; load < Loads; ++load) {
      const std::size_t chunk = start + std::size_t{kThreads} * load;
      const std::uint8_t* address =
          chunk < boundary ? first.data + chunk * kChunkBytes : second.data + (chunk - boundary) * kChunkBytes;
      if (chunk < chunks) {
        words[load] =
            Policy == Caching::kStreaming ? load_streaming(address) : __ldg(reinterpret_cast<const uint4*>(address));
      }
    }
#pragma unroll
    for (const uint4& word : words) digest ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  if (blockIdx.x == 0) digest ^= read_last_bytes(first) ^ read_last_bytes(second);
  if (digest == 0x5EEDC0DEU) sink = digest;
}

struct Variant {
  void (*kernel)(Buffer, Buffer);
  int loads;
  int blocks_per_multiprocessor;  // 0: as many blocks as there are tiles.
};

template <int Loads, Caching Policy = Caching::kStreaming>
constexpr Variant make_variant(int blocks_per_multiprocessor) {
  return {read_only<Loads, Policy>, Loads, blocks_per_multiprocessor};
}

constexpr std::array kVariants{make_variant<4, Caching::kOrdinary>(0),
                               make_variant<1>(0),
                               make_variant<2>(0),
                               make_variant<4>(0),
                               make_variant<4>(4),
                               make_variant<4>(8)};

bool is_readable(Buffer buffer) {
  return buffer.bytes == 0 ||
         (buffer.data != nullptr && reinterpret_cast<std::uintptr_t>(buffer.data) % kChunkBytes == 0);
}

cudaError_t launch(const Variant& variant, Buffer first, Buffer second, cudaStream_t stream) {
  int multiprocessors = 0;
  if (const cudaError_t error = count_multiprocessors(multiprocessors); error != cudaSuccess) return error;
  const std::size_t tiles = ceil_div(first.bytes + second.bytes, kThreads * variant.loads * kChunkBytes);
  const int limit =
      variant.blocks_per_multiprocessor == 0 ? INT32_MAX : variant.blocks_per_multiprocessor * multiprocessors;
  const auto grid = static_cast<unsigned>(std::clamp<std::size_t>(tiles, 1, limit));
  variant.kernel<<<grid, kThreads, 0, stream>>>(first, second);
  return cudaGetLastError();
}

}  // namespace
}  // namespace fp4check::kernels

extern "C" int fp4check_read_only_variants() { return static_cast<int>(fp4check::kernels::kVariants.size()); }

// Returns an fp4check_status. Each buffer is empty or starts at a multiple of 16 bytes.
extern "C" int fp4check_read_only(int variant, const void* first, std::size_t first_bytes, const void* second,
                                  std::size_t second_bytes, void* stream) {
  using namespace fp4check::kernels;
  const Buffer one{static_cast<const std::uint8_t*>(first), first_bytes};
  const Buffer two{static_cast<const std::uint8_t*>(second), second_bytes};
  if (variant < 0 || variant >= fp4check_read_only_variants() || !is_readable(one) || !is_readable(two)) {
    return FP4CHECK_REFUSED;
  }
  return status_of(launch(kVariants[variant], one, two, static_cast<cudaStream_t>(stream)));
}
