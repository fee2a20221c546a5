// From the registers of a warp to the factors of mma.sync.
#pragma once

#include "ptx/emulator/instructions/tensor_sums.hpp"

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

}  // namespace fp4check::ptx::emulator::tensor
