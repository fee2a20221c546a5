// Draws placements that a contract allows.
#pragma once

#include "harness/contract/contract.hpp"
#include "harness/memory/placement.hpp"
#include "properties/cases/rng.hpp"

namespace fp4check {

enum class PlacementStyle : std::uint8_t {
  kUsual,    // Dense and well aligned, as an allocator would have it.
  kAligned,  // Rows padded to a vector's width: reaches fast paths with shapes that have tails.
  kOneOdd,   // Usual but for one tensor.
  kAllOdd,
  kFar,  // One stride takes offsets past 2^31, where the shape has an axis short enough.
};

// The plainest that the contract allows: no guards and no poison, but for the outputs.
[[nodiscard]] Placement plain_placement(const Contract& contract);

[[nodiscard]] Placement draw_placement(PlacementStyle style, const Shape& shape, const Contract& contract, Rng& rng);

inline constexpr std::array kPoisonMixture{Poison::kNan, Poison::kNan, Poison::kLarge, Poison::kRandom};
inline constexpr std::array<std::int64_t, 4> kVectorWidths{16, 16, 32, 128};

struct Styling {
  PlacementStyle style;
  Role odd_role;              // For kOneOdd.
  std::int64_t vector_width;  // For kAligned, in bytes.
};

// Draws the strides and alignment of a plain tensor whose tiling and guard have been chosen.
void give_style(const Styling& styling, Role role, TensorPlacement& tensor, const Shape& shape,
                const Contract& contract, Rng& rng);

// Gives the base this alignment and no greater one. That takes its guard: beside a page, a tensor whose size is a
// multiple of a vector is always aligned to one.
void align_to_only(std::int64_t alignment, TensorPlacement& tensor);

// Changes one thing about one tensor. What the contract allowed, it still allows.
void vary_tensor(Role role, TensorPlacement& tensor, const Contract& contract, Rng& rng);

struct TensorForm {
  Tiling tiling;
  LayoutKind layout;
};

// Gives a plain tensor the form in a way that changes its strides, where it has the axes and the memory allows.
void give_form(TensorForm form, Role role, TensorPlacement& tensor, const Shape& shape, const Contract& contract,
               Rng& rng);

// Whether a gap after each row is plain padding for this tensor.
[[nodiscard]] bool has_row_gaps(Role role, const TensorPlacement& tensor, const Contract& contract);

// Makes plain the tensors that would take too much memory at this shape.
void fit_placement(Placement& placement, const Shape& shape, const Contract& contract);

// Draws only what fills the padding, the outputs and shared memory.
void draw_poisons(Placement& placement, const Contract& contract, Rng& rng);

}  // namespace fp4check
