// What tokens and MX formats add to operands.hpp, on the CPU and the GPU.
#pragma once

#include <algorithm>
#include <cstring>

#include "tests/faults/operands.hpp"

namespace fp4check::planted::family {

inline constexpr Index kMxBlock = 32;

// A copy in which the fields that the caller does not know are zero, and n is at least 1.
inline Args completed(const Args& given) {
  Args args{};
  std::memcpy(&args, &given, std::min<std::size_t>(given.size, sizeof args));
  args.n = std::max<Index>(args.n, 1);
  return args;
}

FP4CHECK_SHARED float pointed_alpha(const Args& args) {
  return args.alpha_pointer != nullptr ? *args.alpha_pointer : args.alpha;
}

FP4CHECK_SHARED Index block_of(const Tensor& scales) { return scales.type == FP4CHECK_E8M0 ? kMxBlock : kBlock; }
FP4CHECK_SHARED Index tiles_of(const Tensor& scales, Index k) { return ceil_div(k, 4 * block_of(scales)); }
FP4CHECK_SHARED Index float_bytes(const Tensor& tensor) { return tensor.type == FP4CHECK_F32 ? 4 : 2; }

}  // namespace fp4check::planted::family
