// mma.m8n8k4 on fp16, in which each of four groups of eight lanes multiplies matrices of its own.
// No model of its sums after Turing is published. They are fused multiply-adds in fp32 here, which the manual allows.
#include <cmath>

#include "ptx/emulator/decode/float_codes.hpp"
#include "ptx/emulator/instructions/whole_warp.hpp"
#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator::tensor {
namespace {

// With the index of the sum in the bits below.
enum QuadFlags : U8 { kAAcrossLanes = 8, kBAcrossLanes = 16, kHalfLayout = 32 };

// The layouts are those of PTX ISA 9.7.14.5.1. The sources are A, B and the addend.
void sum_in_quads(const Op& op, Warp& warp, void* result) {
  const auto index = static_cast<int>(op.value & 7);
  const bool has_half_layout = (op.value & kHalfLayout) != 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto element = [&](int slot, bool is_k_across_lanes, int line, int k) {
      const int holder = (lane & 12) + line / 4 * 16 + (is_k_across_lanes ? k : line % 4);
      const int i = is_k_across_lanes ? line % 4 : k;
      return static_cast<float>(decode(warp.row<U32>(op.slots[slot + i / 2])[holder] >> i % 2 * 16 & 0xFFFF, kF16));
    };
    const int row = lane / 16 * 4 + (has_half_layout ? lane % 4 : (lane & 1) + (index & 2));
    const int column = has_half_layout ? index : (index & 5) + (lane & 2);
    float sum = warp.row<float>(op.slots[5])[lane];
    for (int k = 0; k < 4; ++k) {
      sum = std::fma(element(1, (op.value & kAAcrossLanes) != 0, row, k),
                     element(3, (op.value & kBAcrossLanes) != 0, column, k), sum);
    }
    static_cast<U32*>(result)[lane] = stored(sum);
  }
  warp.block->work += 160;
}

// Moves a sum from the layout of fp16 to that of fp32. The sources are the two that it can come from.
void to_float_layout(const Op& op, Warp& warp, void* result) {
  for (int lane = 0; lane < kLanes; ++lane) {
    static_cast<U32*>(result)[lane] = warp.row<U32>(op.slots[1 + lane / 2 % 2])[(lane & ~2) | (op.value & 2)];
  }
}

}  // namespace

void multiply_in_quads(Decoding& d) {
  gather_warp(d);
  const std::vector<Value> a = fragment_at(d, 1, 2);
  const std::vector<Value> b = fragment_at(d, 2, 2);
  const std::vector<Value> addends = sums_at(d, 3, d.type(3), 8);
  const bool is_half = d.type().format == kF16;
  const bool is_a_by_column = d.position_of("col") < d.position_of("row");
  const bool is_b_by_row = d.has("row") && (is_a_by_column || !d.has("col"));
  const U64 flags =
      (is_a_by_column ? kAAcrossLanes : 0) | (is_b_by_row ? kBAcrossLanes : 0) | (is_half ? kHalfLayout : 0);
  std::array<Value, 8> sums;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const Value addend =
        &d.type() == &d.type(3) ? addends[i] : d.compute(to_float_layout, false, {addends[i & 5], addends[i | 2]}, i);
    sums[i] = d.compute(sum_in_quads, false, {a[0], a[1], b[0], b[1], addend}, flags | i);
  }
  assign_sums(d, sums, d.type());
}

}  // namespace fp4check::ptx::emulator::tensor
