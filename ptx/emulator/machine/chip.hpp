// The limits of each GPU architecture, as cuda_occupancy.h and CCCL's cuda::arch_traits give them.
#pragma once

#include <algorithm>
#include <array>
#include <ranges>

#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

// What the emulated chip reports. It has few, so that small problems fill persistent grids.
inline constexpr U32 kMultiprocessors = 16;
// What it may report at a large size, so that a few blocks of such a grid can be run. A grid's y and z can hold it.
inline constexpr U32 kManyMultiprocessors = 1 << 15;
inline constexpr U32 kReservedSharedBytes = 1024;  // For each block.

struct Chip {
  int architecture = 0;
  U32 threads_per_sm = 0, blocks_per_sm = 0, shared_bytes_per_sm = 0;
  U32 most_multiprocessors = 0;  // Of its largest card.

  U32 shared_bytes_per_block() const { return shared_bytes_per_sm - kReservedSharedBytes; }
};

inline constexpr auto kChips = std::to_array<Chip>({
    {80, 2048, 32, 164 << 10, 108},
    {86, 1536, 16, 100 << 10, 84},
    {87, 1536, 16, 164 << 10, 16},
    {88, 1536, 16, 100 << 10, 84},
    {89, 1536, 24, 100 << 10, 142},
    {90, 2048, 32, 228 << 10, 132},
    {100, 2048, 32, 228 << 10, 148},
    {101, 1536, 24, 228 << 10, 20},  // What CUDA 12 calls sm_110.
    {103, 2048, 32, 228 << 10, 160},
    {110, 1536, 24, 228 << 10, 20},
    {120, 1536, 24, 100 << 10, 188},
});

// One that is not listed has the limits of the one before it.
inline const Chip& chip_of(int architecture) {
  return *std::prev(std::ranges::upper_bound(kChips | std::views::drop(1), architecture, {}, &Chip::architecture));
}

}  // namespace fp4check::ptx::emulator
