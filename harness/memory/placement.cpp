#include "harness/memory/placement.hpp"

namespace fp4check {
namespace {

// Not a round number, so that an offset cut to 32 bits lands on other data or on none.
std::int64_t far_stride(const TensorPlacement& placement, std::int64_t count, std::int64_t slice_bytes) {
  constexpr std::int64_t kOffRound = 8192;
  const std::int64_t stride = ceil_div(std::int64_t{1} << placement.far_bits, count - 1) + slice_bytes + kOffRound;
  return round_up(stride, std::max(placement.stride_alignment, kRoomyAlignment));
}

}  // namespace

Extents extents_of(Role role, const Shape& shape, OutputType output, std::int64_t b_rows, const Formats& formats) {
  if (role == Role::kC) return {1, shape.m, shape.l, format_of(output).bytes};
  const Format& format = format_of(role, formats);
  return {is_scale(role) ? format.blocks(shape.k) : format.row_bytes(shape.k), is_vector(role) ? b_rows : shape.m,
          shape.l, 1};
}

bool is_far(const TensorPlacement& placement, const Extents& extents) {
  if (!placement.far_axis) return false;
  const Axis axis = *placement.far_axis;
  const bool has_stride = axis == Axis::kBatch ? !placement.broadcast : placement.tiling == Tiling::kLinear;
  return has_stride && extents.along(axis) > 1 && extents.along(axis) <= kMaxFarSlices;
}

Layout layout_of(const TensorPlacement& placement, const Extents& extents) {
  const std::int64_t alignment = std::max(placement.stride_alignment, extents.element_bytes);
  const bool far = is_far(placement, extents);
  Layout layout{placement.tiling};
  std::int64_t filled = 0;  // By the axes that are already laid out.
  const auto lay_out = [&](Axis axis) {
    if ((far && axis == placement.far_axis) || (placement.broadcast && axis == Axis::kBatch)) return;
    std::int64_t gap = 0;
    if (axis != Axis::kColumn) gap = axis == Axis::kRow ? placement.row_gap : placement.batch_gap;
    stride_of(layout, axis) = gap > 0 ? round_up(filled + gap, alignment) : filled;
    filled = stride_of(layout, axis) * extents.along(axis);
  };
  if (placement.tiling == Tiling::kLinear) {
    filled = placement.step > 1 ? round_up(placement.step * extents.element_bytes, alignment) : extents.element_bytes;
    for (const Axis axis : placement.order) lay_out(axis);
  } else {
    filled = swizzled_bytes(placement.tiling, extents.rows, extents.columns);
    lay_out(Axis::kBatch);
  }
  if (far) stride_of(layout, *placement.far_axis) = far_stride(placement, extents.along(*placement.far_axis), filled);
  return layout;
}

std::int64_t bytes_spanned(const Layout& layout, const Extents& extents) {
  if (layout.tiling != Tiling::kLinear) {
    return (extents.batches - 1) * layout.batch_stride + swizzled_bytes(layout.tiling, extents.rows, extents.columns);
  }
  return layout.offset(extents.rows - 1, extents.columns - 1, extents.batches - 1, extents.columns) +
         extents.element_bytes;
}

}  // namespace fp4check
