// How a bulk or tensor copy arrives in the shared memory of one or several blocks, and tells their mbarriers.
#pragma once

#include <span>

#include "ptx/emulator/instructions/accessing.hpp"

namespace fp4check::ptx::emulator {

struct Landing {
  U32 address = 0, mbarrier = 0;  // In the window of the cluster.
  U32 alignment = 16;
  U32 counted_bytes = 0;
  std::optional<U32> ranks;    // For a multicast, a bit for each block.
  bool is_for_a_pair = false;  // The mbarrier may be in the other block of the pair.
  U32 swizzle_bytes = 0;       // That of its tensor map, if it has one.
};

void land(const Op& op, Warp& warp, int lane, const Landing& landing, std::span<const U8> bytes);

// The blocks of a multicast. Throws Fault if the cluster lacks one.
[[nodiscard]] std::vector<Block*> blocks_named(const Op& op, const Warp& warp, int lane, U32 ranks);

// The address with its offset added, since an operation has room for one offset only.
[[nodiscard]] Value address_at(Decoding& d, std::size_t index, Space space);

}  // namespace fp4check::ptx::emulator
