// How a problem is laid out in memory, and what fills the bytes that are no part of it.
// A placement names no size, so one placement serves any shape.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "reference/layout.hpp"

namespace fp4check {

// The last two are the 128x4 copies of the scales, which contest submissions get beside the linear ones.
enum class Role : std::uint8_t { kA, kB, kSfa, kSfb, kC, kAlpha, kSfaTiles, kSfbTiles };

inline constexpr std::array kInputRoles{Role::kA, Role::kB, Role::kSfa, Role::kSfb};
inline constexpr std::array kScaleRoles{Role::kSfa, Role::kSfb};
inline constexpr std::array kRoles{Role::kA, Role::kB, Role::kSfa, Role::kSfb, Role::kC};
inline constexpr std::size_t kMaxTensors = 8;

// Those that a problem has: floats come without scales.
constexpr std::span<const Role> input_roles(const Formats& formats) {
  return std::span(kInputRoles).first(formats.b->has_scales ? 4 : 3);
}
constexpr std::span<const Role> scale_roles(const Formats& formats) { return input_roles(formats).subspan(2); }

constexpr std::size_t index_of(Role role) { return static_cast<std::size_t>(role); }

constexpr std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, kMaxTensors> kNames{"a", "b",     "sfa",          "sfb",
                                                             "c", "alpha", "sfa_permuted", "sfb_permuted"};
  return kNames[index_of(role)];
}

// The tensor whose values a role holds.
constexpr Role original_of(Role role) {
  if (role == Role::kSfaTiles) return Role::kSfa;
  return role == Role::kSfbTiles ? Role::kSfb : role;
}

constexpr bool is_scale(Role role) { return original_of(role) == Role::kSfa || original_of(role) == Role::kSfb; }
constexpr bool is_vector(Role role) { return role == Role::kB || original_of(role) == Role::kSfb; }

template <typename ProblemType>
auto& matrix_of(ProblemType& problem, Role role) {
  auto& operand = is_vector(role) ? problem.b : problem.a;
  return is_scale(role) ? operand.scales : operand.values;
}

// The codes of a tensor that one output reads.
template <typename ProblemType>
auto codes_for(ProblemType& problem, Role role, const Output& output) {
  return matrix_of(problem, role).codes(is_vector(role) ? output.token : output.row, output.batch);
}

constexpr const Format& format_of(Role role, const Formats& formats) {
  return is_vector(role) ? *formats.b : *formats.a;
}
constexpr const ElementType& type_of(Role role, const Formats& formats) {
  return is_scale(role) ? format_of(role, formats).scale : format_of(role, formats).value;
}
// Where a column's code lies in its row.
constexpr std::int64_t place_of(std::int64_t column, Role role, const Formats& formats) {
  return is_scale(role) ? column / format_of(role, formats).block_size : column;
}

enum class Axis : std::uint8_t { kColumn, kRow, kBatch };
using AxisOrder = std::array<Axis, 3>;  // The fastest comes first.
inline constexpr AxisOrder kUsualOrder{Axis::kColumn, Axis::kRow, Axis::kBatch};

inline constexpr auto kAxisNames = std::to_array<std::string_view>({"column", "row", "batch"});  // Cases store these.
constexpr std::string_view name_of(Axis axis) { return kAxisNames[static_cast<std::size_t>(axis)]; }

// The side of a tensor that touches an unmapped page.
enum class Guard : std::uint8_t { kNone, kAfter, kBefore };

// NaN alone misses faults, and so does any one finite filling.
enum class Poison : std::uint8_t { kZero, kNan, kLarge, kRandom };
inline constexpr std::array kAllPoisons{Poison::kNan, Poison::kLarge, Poison::kRandom, Poison::kZero};

enum class Padding : std::uint8_t { kSpareNibble, kGaps, kTileSlots, kSpareRows, kSurroundings };
inline constexpr std::array kPaddings{Padding::kSpareNibble, Padding::kGaps, Padding::kTileSlots, Padding::kSpareRows,
                                      Padding::kSurroundings};

inline constexpr std::int64_t kRoomyAlignment = 256;  // What cudaMalloc gives.
inline constexpr std::int64_t kMaxFarSlices = 256;    // Each costs a page of its own.

struct TensorPlacement {
  Tiling tiling = Tiling::kLinear;
  AxisOrder order = kUsualOrder;
  std::int64_t step = 1;                    // Elements from one entry of the fastest axis to the next.
  std::int64_t row_gap = 0, batch_gap = 0;  // The least number of spare bytes after each.
  std::int64_t stride_alignment = 1;        // Of every stride that is not dense.
  bool broadcast = false;                   // All batches are the same memory.
  std::optional<Axis> far_axis;             // Its last index lies past 2^far_bits bytes.
  int far_bits = 0;
  Guard guard = Guard::kNone;
  std::int64_t alignment = kRoomyAlignment;  // Of the base. Without a guard, the base has no greater one.
  Poison poison = Poison::kZero;             // For c: what the outputs hold before the call.
  bool has_slack = false;  // Zeros that may be read lie on both sides of an input, to see past a known over-read.
  friend bool operator==(const TensorPlacement&, const TensorPlacement&) = default;
};

enum class LayoutKind : std::uint8_t { kDense, kPadded, kPermuted, kStrided };

// One way to differ from a dense tensor. A tensor has it where that field is not at its default.
struct LayoutTrait {
  using Tensor = TensorPlacement;
  LayoutKind kind;
  std::variant<bool Tensor::*, std::int64_t Tensor::*, AxisOrder Tensor::*, std::optional<Axis> Tensor::*> field;
  const char* stored_field;             // Its key in a saved case. Traits past format 1's may be absent there.
  std::string_view condition, wording;  // Its name in a baseline, and its words: see describe(Condition).
  std::int64_t most = 0;                // For a field that is a number.

  bool differs(const Tensor& one, const Tensor& other) const {
    return std::visit([&](auto member) { return one.*member != other.*member; }, field);
  }
};

// The shrinker takes them away in this order. New ones go last.
inline constexpr auto kLayoutTraits = std::to_array<LayoutTrait>({
    {LayoutKind::kStrided, &TensorPlacement::broadcast, "broadcast", "broadcast", "{0} is broadcast over batches"},
    {LayoutKind::kStrided, &TensorPlacement::far_axis, "far_axis", "huge_stride", "{0} has a huge stride"},
    {LayoutKind::kStrided, &TensorPlacement::step, "step", "step", "{0} has a step between {3}", 4096},
    {LayoutKind::kPermuted, &TensorPlacement::order, "order", "permuted", "{0}'s axes are permuted"},
    {LayoutKind::kPadded, &TensorPlacement::row_gap, "row_gap", "padded_rows", "{0}'s rows are padded", 1 << 20},
    {LayoutKind::kPadded, &TensorPlacement::batch_gap, "batch_gap", "padded_batches", "{0}'s batches are padded",
     1 << 20},
});

struct Placement {
  std::array<TensorPlacement, kRoles.size()> tensors;
  std::int64_t b_rows = 1;  // b and sfb get a multiple of so many rows.
  // The kernel knows of tokens, so c is laid out with a row for each. Otherwise it has a row for each output.
  bool has_token_axis = false;
  std::array<bool, kPaddings.size()> poisoned{};  // The other kinds of padding hold zero.
  Poison shared_memory = Poison::kZero;           // What a GPU kernel finds in shared memory.
  // Which of its configurations a kernel that tunes itself takes. On a GPU, 0 leaves that to its autotuner.
  std::int64_t tuning = 0;
  // To see past a known race: the emulator runs the lanes of a warp in lockstep anyway, and needs no proxy fence.
  bool is_in_lockstep = false;

  TensorPlacement& operator[](Role role) { return tensors[index_of(role)]; }
  const TensorPlacement& operator[](Role role) const { return tensors[index_of(role)]; }
  bool& poisons(Padding padding) { return poisoned[static_cast<std::size_t>(padding)]; }
  bool poisons(Padding padding) const { return poisoned[static_cast<std::size_t>(padding)]; }
  friend bool operator==(const Placement&, const Placement&) = default;
};

// A tensor's size as allocated.
struct Extents {
  std::int64_t columns = 1, rows = 1, batches = 1, element_bytes = 1;

  constexpr std::int64_t along(Axis axis) const {
    if (axis == Axis::kColumn) return columns;
    return axis == Axis::kRow ? rows : batches;
  }
};

[[nodiscard]] inline Extents extents_of(Role role, const Shape& shape, OutputType output, const Placement& placement,
                                        const Formats& formats) {
  const std::int64_t output_bytes = format_of(output).bytes;
  if (role == Role::kC)
    return placement.has_token_axis ? Extents{shape.m, shape.n, shape.l, output_bytes}
                                    : Extents{1, shape.m, shape.l, output_bytes};
  const Format& format = format_of(role, formats);
  if (role == Role::kAlpha) return {1, 1, 1, sizeof(float)};
  if (is_scale(role) && !format.has_scales) return {};  // A byte that the kernel is never shown.
  const std::int64_t rows = is_vector(role) ? round_up(shape.n, placement.b_rows) : shape.m;
  if (is_scale(role)) return {format.blocks(shape.k), rows, shape.l, 1};
  return {format.columns(shape.k), rows, shape.l, format.value.column_bytes()};
}

[[nodiscard]] inline Extents extents_of(Role role, const Problem& problem, const Placement& placement) {
  return extents_of(role, problem.shape, problem.output, placement, problem.formats());
}

constexpr std::int64_t& stride_of(Layout& layout, Axis axis) {
  if (axis == Axis::kColumn) return layout.col_stride;
  return axis == Axis::kRow ? layout.row_stride : layout.batch_stride;
}

// Whether the far axis can be honoured at this size. If not, it is laid out like any other.
[[nodiscard]] inline bool is_far(const TensorPlacement& placement, const Extents& extents) {
  if (!placement.far_axis) return false;
  const Axis axis = *placement.far_axis;
  const bool has_stride = axis == Axis::kBatch ? !placement.broadcast : placement.tiling == Tiling::kLinear;
  return has_stride && extents.along(axis) > 1 && extents.along(axis) <= kMaxFarSlices;
}

// Not a round number, so that an offset cut to 32 bits lands on other data or on none.
inline std::int64_t far_stride(const TensorPlacement& placement, std::int64_t count, std::int64_t slice_bytes) {
  constexpr std::int64_t kOffRound = 8192;
  const std::int64_t stride = ceil_div(std::int64_t{1} << placement.far_bits, count - 1) + slice_bytes + kOffRound;
  return round_up(stride, std::max(placement.stride_alignment, kRoomyAlignment));
}

[[nodiscard]] inline Layout layout_of(const TensorPlacement& placement, const Extents& extents) {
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

// From the base to the end of the last element, or of the last tile.
[[nodiscard]] inline std::int64_t bytes_spanned(const Layout& layout, const Extents& extents) {
  if (layout.tiling != Tiling::kLinear) {
    return (extents.batches - 1) * layout.batch_stride + swizzled_bytes(layout.tiling, extents.rows, extents.columns);
  }
  return layout.offset(extents.rows - 1, extents.columns - 1, extents.batches - 1, extents.columns) +
         extents.element_bytes;
}

}  // namespace fp4check
