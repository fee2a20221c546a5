// Every access is seen at once and one launch runs at a time, so these matter to the race checks alone.
#include "ptx/emulator/instructions/accessing.hpp"

namespace fp4check::ptx::emulator::fences {

void fence(Decoding& d) {
  d.kernel.has_fence = true;
  d.act({.run = [](const Op& op, Warp& warp, void*) { warp.block->signals.fence(warp, !op.has(kBlockScope)); },
         .traits = ordering_traits(d)});
}

void proxy_fence(Decoding& d) {
  d.kernel.has_proxy_fence = true;
  if (d.space() != Space::kGlobal)
    d.act({.run = [](const Op&, Warp& warp, void*) { warp.block->proxy_fences.add(warp); }});
}

void launch_dependents(Decoding& d) { d.kernel.launches_dependents = true; }

void await_earlier_launch(Decoding& d) {
  d.act({.run = [](const Op&, Warp& warp, void*) { warp.block->signals.await_earlier_launch(warp); }});
}

}  // namespace fp4check::ptx::emulator::fences
