#include "ptx/emulator/races/fences.hpp"

namespace fp4check::ptx::emulator {

void Fences::add(const Warp& warp) {
  // A loop may fence without end. A warp's two oldest fences then count as one, which can only hide a race.
  constexpr std::ptrdiff_t kMostOfAWarp = 4;
  const auto is_own = [&warp](const Fence& fence) { return fence.step.warp == warp.index; };
  if (std::ranges::count_if(fences_, is_own) == kMostOfAWarp) {
    const auto oldest = std::ranges::find_if(fences_, is_own);
    const auto next = std::find_if(oldest + 1, fences_.end(), is_own);
    oldest->step.lanes |= next->step.lanes;
    order_.join(oldest->covered, next->covered);
    fences_.erase(next);
  }
  Clock covered = order_.all_before(warp);
  fences_.push_back({order_.step_of(warp, warp.active), std::move(covered)});
}

Clock Fences::covered_for(const Warp& warp) const {
  Clock covered;
  for (const Fence& fence : fences_) {
    if (order_.comes_before(fence.step, warp)) order_.join(covered, fence.covered);
  }
  return covered;
}

}  // namespace fp4check::ptx::emulator
