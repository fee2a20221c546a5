#include "harness/contract/breaches.hpp"

namespace fp4check {
namespace {

bool layout_is_allowed(Role role, const TensorPlacement& tensor, const Contract& contract) {
  const std::vector<LayoutKind> kinds = layout_kinds(tensor);
  if (kinds.front() != LayoutKind::kDense) {
    return std::ranges::all_of(kinds, [&contract](LayoutKind kind) { return contract.allows(kind); });
  }
  // The usual order and a step of one are special cases of the last two kinds. Only padding can be demanded.
  return contract.allows(LayoutKind::kDense) || !contract.allows(LayoutKind::kPadded) || role == Role::kC;
}

struct ScaleRange {
  std::uint8_t largest = 0;
  bool nan = false, sign = false;
};

ScaleRange range_of(const Problem& problem) {
  ScaleRange range;
  for (const ByteMatrix* scales : {&problem.sfa, &problem.sfb}) {
    for (const std::uint8_t byte : scales->bytes) {
      const bool nan = is_nan(E4m3{byte});
      range.largest = std::max<std::uint8_t>(range.largest, nan ? 0 : byte & 0x7F);
      range.nan |= nan;
      range.sign |= byte >= 0x80;
    }
  }
  return range;
}

}  // namespace

std::vector<LayoutKind> layout_kinds(const TensorPlacement& tensor) {
  std::vector<LayoutKind> kinds;
  if (tensor.row_gap > 0 || tensor.batch_gap > 0) kinds.push_back(LayoutKind::kPadded);
  if (tensor.order != kUsualOrder) kinds.push_back(LayoutKind::kPermuted);
  if (tensor.step > 1 || tensor.broadcast || tensor.far_axis) kinds.push_back(LayoutKind::kStrided);
  if (kinds.empty()) kinds.push_back(LayoutKind::kDense);
  return kinds;
}

std::vector<std::string_view> breaches(const Call& call, const Contract& contract) {
  std::vector<std::string_view> keys;
  const auto note = [&keys](std::string_view key, bool breached) {
    if (breached && !contains(keys, key)) keys.push_back(key);
  };
  const Problem& problem = call.problem;
  const Shape& shape = problem.shape;
  if (!contract.allows(shape)) {
    note("m_multiple", shape.m % contract.m_multiple != 0);
    note("k_multiple", shape.k % contract.k_multiple != 0);
    note("max_m", shape.m > contract.max_m);
    note("max_k", shape.k > contract.max_k);
    note("max_l", shape.l > contract.max_l);
  }
  const Placement& placement = call.placement;
  for (const Role role : kRoles) note("layouts", !layout_is_allowed(role, placement[role], contract));
  for (const TensorPlacement& tensor : placement.tensors) {
    note("alignment", std::min(tensor.alignment, tensor.stride_alignment) < contract.alignment);
  }
  for (const Role role : kScaleRoles) note("scale_layouts", !contains(contract.scale_layouts, placement[role].tiling));
  note("scale_padding", contract.zero_scale_padding && placement.poisons(Padding::kTileSlots));
  note("outputs", !contains(contract.outputs, problem.output));
  note("alpha", !contract.alpha && problem.alpha != 1);
  note("b_rows", placement.b_rows != contract.b_rows);
  note("streams", !contract.streams && call.launch != Launch::kDefaultStream);
  const ScaleRange range = range_of(problem);
  note("max_scale", range.largest > contract.largest_scale().bits);
  note("nan_scales", range.nan && !contract.nan_scales);
  note("signed_scales", range.sign && !contract.signed_scales);
  return keys;
}

}  // namespace fp4check
