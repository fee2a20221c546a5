#include "properties/cases/placements.hpp"

#include "harness/process/device.hpp"

namespace fp4check {
namespace {

std::int64_t draw_alignment(const Contract& contract, Rng& rng) {
  return rng.one_in(2) ? contract.alignment : std::max(contract.alignment, std::int64_t{1} << rng.between(0, 7));
}

std::int64_t draw_gap(Rng& rng) { return rng.one_in(2) ? rng.between(1, 9) : rng.pick({16, 24, 64, 100, 128, 512}); }

Extents planned_extents(Role role, const Shape& shape, OutputType output, const Contract& contract) {
  return extents_of(role, shape, output, {.b_rows = contract.b_rows, .has_token_axis = contract.has_tokens()},
                    contract.formats());
}

void give_trait(LayoutKind kind, Role role, TensorPlacement& tensor, const Contract& contract, Rng& rng) {
  const bool linear = tensor.tiling == Tiling::kLinear;
  if (kind == LayoutKind::kPadded) {
    const bool rows = has_row_gaps(role, tensor, contract) && !rng.one_in(4);
    if (rows) tensor.row_gap = draw_gap(rng);
    if (!rows || rng.one_in(3)) tensor.batch_gap = draw_gap(rng);
  } else if (kind == LayoutKind::kPermuted && linear) {
    while (tensor.order == kUsualOrder) rng.shuffle(tensor.order);
  } else if (kind == LayoutKind::kStrided) {
    if (role != Role::kC && rng.one_in(linear ? 3 : 2)) {
      tensor.broadcast = true;
    } else if (linear) {
      tensor.step = rng.pick({2, 2, 3, 4, 5, 8});
    }
  }
}

// Gaps after single bytes can blow a tensor up many hundred times.
bool is_affordable(const TensorPlacement& tensor, Role role, const Shape& shape, const Contract& contract) {
  const Extents extents = planned_extents(role, shape, OutputType::kF32, contract);
  const auto size = [&extents](const TensorPlacement& placement) {
    return bytes_spanned(layout_of(placement, extents), extents);
  };
  return size(tensor) <= (1 << 17) + 3 * size({.tiling = tensor.tiling});
}

void make_odd(Role role, TensorPlacement& tensor, const Shape& shape, const Contract& contract, Rng& rng) {
  TensorPlacement odd = tensor;
  odd.stride_alignment = draw_alignment(contract, rng);
  give_trait(rng.pick(contract.layouts), role, odd, contract, rng);
  while (rng.one_in(3)) give_trait(rng.pick(contract.layouts), role, odd, contract, rng);
  if (is_affordable(odd, role, shape, contract)) tensor = odd;
  if (!rng.one_in(3)) tensor.alignment = draw_alignment(contract, rng);
  if (tensor.guard == Guard::kBefore && tensor.alignment < kRoomyAlignment) align_to_only(tensor.alignment, tensor);
}

void align_rows(Role role, TensorPlacement& tensor, std::int64_t alignment, const Shape& shape,
                const Contract& contract) {
  TensorPlacement aligned = tensor;
  aligned.alignment = aligned.stride_alignment = alignment;
  const Extents extents = planned_extents(role, shape, OutputType::kF16, contract);
  if (contract.allows(LayoutKind::kPadded) && has_row_gaps(role, tensor, contract) &&
      extents.columns * extents.element_bytes % alignment != 0) {
    aligned.row_gap = 1;
  }
  if (is_affordable(aligned, role, shape, contract)) tensor = aligned;
}

void send_one_far(Placement& placement, const Shape& shape, const Contract& contract, Rng& rng) {
  constexpr int kTries = 20;
  for (int t = 0; t < kTries; ++t) {
    const Role role = rng.pick(kRoles);
    TensorPlacement far = placement[role];
    far.far_axis = rng.pick({Axis::kRow, Axis::kRow, Axis::kBatch, Axis::kBatch, Axis::kColumn});
    far.far_bits = rng.between(31, role == Role::kC ? 34 : 33);  // An index into c counts elements.
    if (!is_far(far, planned_extents(role, shape, OutputType::kF16, contract))) continue;
    placement[role] = far;
    return;
  }
}

bool tiles_are_affordable(Tiling tiling, const Shape& shape) {
  return shape.l * swizzled_bytes(tiling, 1, kNvfp4.blocks(shape.k)) <= (1 << 26);
}

}  // namespace

// Without tokens, a row of c is one output, and a gap after it would be a step.
bool has_row_gaps(Role role, const TensorPlacement& tensor, const Contract& contract) {
  return (role != Role::kC || contract.has_tokens()) && tensor.tiling == Tiling::kLinear;
}

void align_to_only(std::int64_t alignment, TensorPlacement& tensor) {
  tensor.alignment = alignment;
  tensor.guard = Guard::kNone;
}

void vary_tensor(Role role, TensorPlacement& tensor, const Contract& contract, Rng& rng) {
  const TensorPlacement plain = plain_placement(contract)[role];
  switch (rng.below(is_scale(role) ? 9 : 7)) {
    case 0:
      tensor = {.tiling = tensor.tiling,
                .row_gap = plain.row_gap,
                .batch_gap = plain.batch_gap,
                .stride_alignment = plain.stride_alignment,
                .guard = tensor.guard,
                .alignment = plain.alignment,
                .poison = tensor.poison};
      break;
    case 1: tensor.guard = rng.pick({Guard::kNone, Guard::kAfter, Guard::kAfter, Guard::kBefore}); break;
    case 2: tensor.alignment = draw_alignment(contract, rng); break;
    case 3: tensor.stride_alignment = draw_alignment(contract, rng); break;
    case 4:
    case 5:
    case 6: give_trait(rng.pick(contract.layouts), role, tensor, contract, rng); break;
    default: tensor.tiling = rng.pick(contract.tilings_of(role)); break;
  }
}

void give_form(TensorForm form, Role role, TensorPlacement& tensor, const Shape& shape, const Contract& contract,
               Rng& rng) {
  // Gaps and steps are rounded up to the alignment, which can make a tensor many hundred times as large.
  const auto try_change = [&](auto change) {
    constexpr std::int64_t kSmallBytes = 1 << 26;
    TensorPlacement changed = tensor;
    change(changed);
    const Extents extents = planned_extents(role, shape, OutputType::kF32, contract);
    const bool fits = is_affordable(changed, role, shape, contract) ||
                      bytes_spanned(layout_of(changed, extents), extents) <= kSmallBytes;
    if (fits) tensor = changed;
    return fits;
  };
  if (is_scale(role) && tiles_are_affordable(form.tiling, shape)) tensor.tiling = form.tiling;
  const bool linear = tensor.tiling == Tiling::kLinear;
  if (form.layout == LayoutKind::kPadded) {
    if (has_row_gaps(role, tensor, contract) &&
        !try_change([&](TensorPlacement& padded) { padded.row_gap = draw_gap(rng); }))
      try_change([](TensorPlacement& padded) { padded.row_gap = 1; });
    try_change([&](TensorPlacement& padded) { padded.batch_gap = draw_gap(rng); });
  } else if (form.layout == LayoutKind::kPermuted && linear) {
    tensor.order = {Axis::kBatch, Axis::kRow, Axis::kColumn};  // It reverses any two axes that the tensor has.
    tensor.row_gap = tensor.batch_gap = 0;
  } else if (form.layout == LayoutKind::kStrided) {
    const bool has_step = linear && try_change([](TensorPlacement& stepped) { stepped.step = 2; });
    tensor.broadcast = !has_step && role != Role::kC;
  }
}

void fit_placement(Placement& placement, const Shape& shape, const Contract& contract) {
  for (const Role role : kRoles) {
    TensorPlacement& tensor = placement[role];
    TensorPlacement near = tensor;
    near.far_axis.reset();
    if (is_affordable(near, role, shape, contract) && (!is_scale(role) || tiles_are_affordable(tensor.tiling, shape)))
      continue;
    const TensorPlacement old = std::exchange(tensor, plain_placement(contract)[role]);
    tensor.guard = old.guard;
    tensor.poison = old.poison;
  }
}

Placement plain_placement(const Contract& contract) {
  Placement placement{.b_rows = contract.b_rows, .has_token_axis = contract.has_tokens()};
  for (const Role role : kRoles) {
    TensorPlacement& tensor = placement[role];
    if (is_scale(role)) tensor.tiling = contract.tilings_of(role).front();
    tensor.alignment = std::max(kRoomyAlignment, contract.alignment);
    tensor.stride_alignment = contract.alignment;
    if (!contract.allows(LayoutKind::kDense) && contract.allows(LayoutKind::kPadded) && role != Role::kC) {
      tensor.row_gap = 1;  // Such a kernel counts on aligned rows.
      tensor.batch_gap = 1;
    }
  }
  placement[Role::kC].poison = Poison::kNan;
  return placement;
}

void draw_poisons(Placement& placement, const Contract& contract, Rng& rng) {
  const auto draw = [&rng] { return rng.pick(kPoisonMixture); };
  const bool alike = rng.one_in(2);
  const Poison common = draw();
  for (const Role role : kInputRoles) placement[role].poison = alike ? common : draw();
  placement[Role::kC].poison = draw();
  placement.shared_memory = device_of(contract.device).has_shared_memory ? draw() : Poison::kZero;
  placement.poisoned.fill(true);
  placement.poisons(Padding::kTileSlots) = !contract.zero_scale_padding;
}

void give_style(const Styling& styling, Role role, TensorPlacement& tensor, const Shape& shape,
                const Contract& contract, Rng& rng) {
  const auto [style, odd_role, vector_width] = styling;
  if (is_scale(role) && !tiles_are_affordable(tensor.tiling, shape)) tensor.tiling = contract.tilings_of(role).front();
  // As tight as the contract allows. A size that is a multiple of the vector width still gets an aligned base.
  if (tensor.guard == Guard::kAfter && style == PlacementStyle::kUsual && rng.one_in(2))
    tensor.alignment = contract.alignment;
  if (style == PlacementStyle::kAligned)
    align_rows(role, tensor, std::max(contract.alignment, vector_width), shape, contract);
  if (style == PlacementStyle::kAllOdd || (style == PlacementStyle::kOneOdd && role == odd_role))
    make_odd(role, tensor, shape, contract, rng);
}

Placement draw_placement(PlacementStyle style, const Shape& shape, const Contract& contract, Rng& rng) {
  Placement placement = plain_placement(contract);
  draw_poisons(placement, contract, rng);
  const Role chosen = rng.pick(kRoles);
  const std::vector<Tiling>& of_sfa = contract.tilings_of(Role::kSfa);
  const Tiling common_tiling = rng.one_in(3) ? of_sfa.front() : rng.pick(of_sfa);
  const bool tilings_alike = rng.one_in(2);
  const Styling styling{style, chosen, rng.pick(kVectorWidths)};
  for (const Role role : kRoles) {
    TensorPlacement& tensor = placement[role];
    const std::vector<Tiling>& tilings = contract.tilings_of(role);
    if (is_scale(role))
      tensor.tiling = tilings_alike && contains(tilings, common_tiling) ? common_tiling : rng.pick(tilings);
    tensor.guard = rng.one_in(4) ? Guard::kBefore : Guard::kAfter;
    give_style(styling, role, tensor, shape, contract, rng);
  }
  if (style == PlacementStyle::kFar && contract.allows(LayoutKind::kStrided))
    send_one_far(placement, shape, contract, rng);
  return placement;
}

}  // namespace fp4check
