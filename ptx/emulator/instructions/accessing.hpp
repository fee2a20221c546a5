// What the instructions that touch memory have in common.
#pragma once

#include <algorithm>

#include "ptx/emulator/decode/decoding.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {

// The operation carries the space and the offset; the base goes among its sources.
inline Op access_op(Handler handler, const Address& address) {
  return {.run = handler, .space = address.space, .value = address.offset};
}

inline void ignore_policy(Decoding& d, std::size_t index) {
  if (d.has("L2::cache_hint")) d.operand(index);
}

// Those that its ordering and its scope give it. The scope of a cluster counts as the device's, unless that is one
// block.
inline U16 ordering_traits(Decoding& d) {
  const bool has_block_scope = d.has("cta") || (d.has("cluster") && d.kernel.required_cluster == Extent{1, 1, 1});
  const bool acquires = d.which({"acquire", "acq_rel"}) >= 0;
  const bool releases = d.which({"release", "acq_rel"}) >= 0;
  d.kernel.has_block_scope |= has_block_scope && d.space() != Space::kShared;
  d.kernel.has_fence |= acquires || releases;
  return (has_block_scope ? kBlockScope : 0) | (acquires ? kAcquires : 0) | (releases ? kReleases : 0);
}

inline void note_shared_write(Decoding& d, U32 bytes) {
  d.kernel.shadow_cell_bytes = std::min(d.kernel.shadow_cell_bytes, bytes);
}

inline Block& owner_of(const Warp& warp, const Targets& targets, int lane) {
  return has_lane(targets.remote, lane) ? *targets.owners[lane] : *warp.block;
}

inline U32 offset_of(const Warp& warp, const Targets& targets, int lane) {
  return static_cast<U32>(targets.at[lane] - owner_of(warp, targets, lane).shared.data());
}

// For instructions whose generic address must name shared memory.
inline Targets locate_shared(const Op& op, Warp& warp, Lanes lanes, const Access& access) {
  const Targets targets = locate(op, warp, lanes, access);
  if ((targets.shared | targets.remote) != lanes) {
    warp.fail(op, first_of(lanes & ~targets.shared & ~targets.remote), FaultKind::kMisuse,
              "an address must be in shared memory, but is not");
  }
  return targets;
}

}  // namespace fp4check::ptx::emulator
