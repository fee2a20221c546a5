#include "harness/contract/convention.hpp"

#include <numeric>

namespace fp4check {
namespace {

void keep_expressible_tilings(const Convention& convention, Contract& contract) {
  const auto kept = [&](Role role) {
    const Convention::Scales& scales = convention.scales(role);
    std::vector<Tiling> tilings = contract.tilings_of(role);
    std::erase_if(tilings, [&scales](Tiling tiling) { return !scales.can_be(tiling); });
    return tilings.empty() ? std::vector{scales.swizzle} : tilings;
  };
  const std::vector<Tiling> of_sfa = kept(Role::kSfa), of_sfb = kept(Role::kSfb);
  if (of_sfa == contract.tilings_of(Role::kSfa) && of_sfb == contract.tilings_of(Role::kSfb)) return;
  contract.scale_layouts = of_sfa;
  contract.sfa_layouts = {};
  contract.sfb_layouts = of_sfb == of_sfa ? std::vector<Tiling>() : of_sfb;
}

}  // namespace

Contract Convention::defaults(DeviceKind device, const std::vector<Formats>& operands) const {
  if (!names_its_tensors) return {.device = device};
  // What a library's function may expect of a PyTorch tensor without saying so.
  Contract contract{.device = device,
                    .alignment = 16,
                    .layouts = {LayoutKind::kDense},
                    .scale_layouts = {Tiling::kLinear},
                    .streams = false};
  if (!sfb.are_taken) contract.operands = {{&kNvfp4, &kBf16Values}};
  for (const auto& [a, b] : operands)
    contract.k_multiple = std::max({contract.k_multiple, a->block_size, b->has_scales ? b->block_size : 1});
  return contract;
}

void Convention::settle_on(const Contract& contract) {
  if (takes_scales_twice) takes_tokens = contract.tuple == ContestTask::kGemm;
  if (!names_its_tensors) return;
  has_batch_axis = contract.max_l > 1;
  for (const Role role : kScaleRoles) {
    const std::vector<Tiling>& tilings = contract.tilings_of(role);
    if (contains(tilings, Tiling::k8x4) && !contains(tilings, Tiling::k128x4))
      (is_vector(role) ? sfb : sfa).swizzle = Tiling::k8x4;
  }
}

bool Convention::can_express(const Call& call) const {
  const Problem& problem = call.problem;
  const auto has_usable_layout = [&](Role role) {
    const Tiling tiling = call.placement[role].tiling;
    return takes_scales_twice ? tiling == Tiling::kLinear : scales(role).can_be(tiling);
  };
  return (takes_other_formats || problem.formats() == Formats()) && (takes_tokens || problem.shape.n == 1) &&
         (takes_alpha || problem.alpha == 1) && problem.shape.k % k_multiple == 0 &&
         (has_batch_axis || problem.shape.l == 1) && fits(problem) &&
         std::ranges::all_of(scale_roles(problem.formats()), has_usable_layout);
}

Contract Convention::expressible_part(Contract contract) const {
  contract.k_multiple = std::lcm(contract.k_multiple, k_multiple);
  std::erase_if(contract.shapes, [this](const Shape& shape) {
    return shape.k % k_multiple != 0 || (shape.n > 1 && !takes_tokens) || (shape.l > 1 && !has_batch_axis);
  });
  contract.alpha = contract.alpha && takes_alpha;
  if (!takes_other_formats) contract.operands = {Formats()};
  if (!takes_tokens) contract.max_n = contract.n_multiple = 1;
  if (takes_scales_twice) contract.scale_layouts = {Tiling::kLinear}, contract.sfa_layouts = contract.sfb_layouts = {};
  if (!has_batch_axis) contract.max_l = 1;
  const auto has_sfb = [](const Formats& pair) { return pair.b->has_scales; };
  if (!sfb.are_taken && !std::ranges::all_of(contract.operands, has_sfb)) std::erase_if(contract.operands, has_sfb);
  keep_expressible_tilings(*this, contract);
  return contract;
}

bool Convention::fits(const Problem& problem) const {
  const auto is_fit = [&](Role role) {
    const CodeMatrix& matrix = matrix_of(problem, role);
    return scales(role).are_taken ||
           std::ranges::all_of(matrix.bytes, [&matrix](std::uint8_t code) { return code == matrix.type->one(); });
  };
  return returned_type(problem.formats()).value_or(problem.output) == problem.output &&
         std::ranges::all_of(scale_roles(problem.formats()), is_fit);
}

void Convention::fit(Problem& problem) const {
  problem.output = returned_type(problem.formats()).value_or(problem.output);
  for (const Role role : scale_roles(problem.formats())) {
    CodeMatrix& matrix = matrix_of(problem, role);
    if (!scales(role).are_taken) matrix.fill(matrix.type->one());
  }
}

Convention named_convention(std::string_view names) {
  const std::string spaced = std::string(" ").append(names).append(" ");
  const auto has = [&spaced](std::string_view name) {
    return spaced.find(std::string(" ").append(name).append(" ")) != std::string::npos;
  };
  Convention convention = kContestConvention;  // For its costs, and since it too reads K off bytes.
  convention.default_contract = "a function's default";
  convention.takes_alpha = has("alpha");
  convention.takes_other_formats = convention.takes_tokens = true;
  convention.takes_scales_twice = false;
  convention.names_its_tensors = true;
  convention.prepares = has("prepare");
  convention.sfa = {has("weight_scales"), has("weight_scale_layout")};
  convention.sfb = {has("x_scales"), has("x_scale_layout")};
  convention.takes_output_type = has("out") || has("out_dtype");
  return convention;
}

}  // namespace fp4check
