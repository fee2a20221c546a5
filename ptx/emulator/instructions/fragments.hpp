// From the registers of a warp to the factors of mma.sync.
#pragma once

#include "ptx/emulator/instructions/tensor_sums.hpp"
#include "ptx/emulator/machine/warp.hpp"

namespace fp4check::ptx::emulator::tensor {

// How a register holds the elements of A or B.
struct Element {
  U8 bits = 0;  // Of its container. A float in four is packed E2M1.
  TypeKind kind = TypeKind::kFloat;
  FloatFormat format;
};

// Register `index` of those that make up the panel's depth.
void unpack_register(const U32* words, int index, const Element& element, Panel& panel);

// `bytes` has `count` scales for each row or column, from its lowest byte on.
void unpack_scales(const Words& bytes, int count, bool is_e4m3, Panel& panel);
// Multiplies the panel's floats by its first scale, which is a power of two or NaN.
void apply_scale(int depth, Panel& panel);

// Calls add(tile) between an operation's sources and its results. Register i of lane 4g + t holds row g + 8 * (i / 2)
// and column 2t + i % 2.
template <typename Number, typename Add>
void accumulate(const Op& op, Warp& warp, const Add& add) {
  Tile<Number> sums{};
  for (int i = 0; i < op.sources; i += 2) {
    const Number* even = warp.row<Number>(op.slots[op.results + i]);
    const Number* odd = warp.row<Number>(op.slots[op.results + i + 1]);
    Number* half = &sums[static_cast<std::size_t>(i) * kLanes];
#pragma omp simd
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      half[2 * lane] = even[lane];
      half[2 * lane + 1] = odd[lane];
    }
  }
  add(sums);
  for (int i = 0; i < op.results; i += 2) {
    auto* even = warp.row<Number>(op.slots[i]);
    auto* odd = warp.row<Number>(op.slots[i + 1]);
    const Number* half = &sums[static_cast<std::size_t>(i) * kLanes];
#pragma omp simd
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      even[lane] = half[2 * lane];
      odd[lane] = half[2 * lane + 1];
    }
  }
}

}  // namespace fp4check::ptx::emulator::tensor
