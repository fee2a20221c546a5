#include "harness/contract/convention.hpp"

#include <numeric>

namespace fp4check {

bool Convention::can_express(const Call& call) const {
  const auto is_linear = [&call](Role role) { return call.placement[role].tiling == Tiling::kLinear; };
  const bool is_a_gemv = call.problem.formats() == Formats() && call.problem.shape.n == 1;
  return (takes_the_family || is_a_gemv) && (takes_alpha || call.problem.alpha == 1) &&
         call.problem.shape.k % k_multiple == 0 && (!takes_scales_twice || std::ranges::all_of(kScaleRoles, is_linear));
}

Contract Convention::expressible_part(Contract contract) const {
  contract.k_multiple = std::lcm(contract.k_multiple, k_multiple);
  std::erase_if(contract.shapes,
                [this](const Shape& shape) { return shape.k % k_multiple != 0 || (shape.n > 1 && !takes_the_family); });
  contract.alpha = contract.alpha && takes_alpha;
  if (!takes_the_family) contract.operands = {Formats()}, contract.max_n = contract.n_multiple = 1;
  if (takes_scales_twice) contract.scale_layouts = {Tiling::kLinear}, contract.sfa_layouts = contract.sfb_layouts = {};
  return contract;
}

}  // namespace fp4check
