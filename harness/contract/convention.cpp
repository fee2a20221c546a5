#include "harness/contract/convention.hpp"

#include <numeric>

namespace fp4check {

bool Convention::can_express(const Call& call) const {
  const auto is_linear = [&call](Role role) { return call.placement[role].tiling == Tiling::kLinear; };
  return (takes_alpha || call.problem.alpha == 1) && call.problem.shape.k % k_multiple == 0 &&
         (!takes_scales_twice || std::ranges::all_of(kScaleRoles, is_linear));
}

Contract Convention::expressible_part(Contract contract) const {
  contract.k_multiple = std::lcm(contract.k_multiple, k_multiple);
  std::erase_if(contract.shapes, [this](const Shape& shape) { return shape.k % k_multiple != 0; });
  contract.alpha = contract.alpha && takes_alpha;
  if (takes_scales_twice) contract.scale_layouts = {Tiling::kLinear};
  return contract;
}

}  // namespace fp4check
