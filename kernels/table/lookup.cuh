// What `table` keeps in shared memory: the two values of every byte, and a panel of b, decoded.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

#include "../common/async_copy.cuh"
#include "../common/half_dot.cuh"
#include "../common/reduce.cuh"

namespace fp4check::kernels {

// Each lane has a copy of the table in a bank of its own, so a warp's look-up is one access whatever the bytes are.
// With a single copy, random bytes would collide more than three deep.
class ByteTable {
 public:
  template <int Threads>
  __device__ void fill(unsigned thread) {
    constexpr int kQuads = kWarpSize / 4;
    static_assert(kBytes * kQuads % Threads == 0);
#pragma unroll
    for (int i = 0; i < kBytes * kQuads / Threads; ++i) {
      const unsigned index = thread + i * Threads;
      const __half2 pair = decode_byte(index / kQuads);
      entries_[index / kQuads][index % kQuads] = {{pair, pair, pair, pair}};
    }
  }

  __device__ SharedAddress copy_of(int lane) const { return shared_address(entries_) + lane * sizeof(std::uint32_t); }

  // One dp4a picks a byte, multiplies it by the length of an entry and adds the base.
  __device__ static WordHalves look_up(SharedAddress copy, std::uint32_t codes) {
    constexpr unsigned kEntryBytes = kWarpSize * sizeof(std::uint32_t);
    WordHalves word;
#pragma unroll
    for (int i = 0; i < 4; ++i) word.pairs[i] = shared_object<__half2>(__dp4a(codes, kEntryBytes << (8 * i), copy));
    return word;
  }

 private:
  static constexpr int kBytes = 256;

  WordHalves entries_[kBytes][kWarpSize / 4];
};

// A chunk's four words lie apart, so that neighbouring lanes read neighbouring banks.
template <int Chunks>
class VectorPanel {
 public:
  __device__ void put(int chunk, SharedAddress table, uint4 codes, std::uint32_t scale_codes) {
    const WordHalves words[]{ByteTable::look_up(table, codes.x), ByteTable::look_up(table, codes.y),
                             ByteTable::look_up(table, codes.z), ByteTable::look_up(table, codes.w)};
#pragma unroll
    for (int i = 0; i < 4; ++i) words_[i][chunk] = words[i];
    scales_[chunk] = decode_scale_pair(scale_codes);
  }

  __device__ WordHalves word(int chunk, int index) const { return words_[index][chunk]; }
  __device__ float2 scales(int chunk) const { return scales_[chunk]; }

 private:
  WordHalves words_[4][Chunks];
  float2 scales_[Chunks];
};

}  // namespace fp4check::kernels
