// What the cases of a check reached. Only outputs that were evidence count, and large cases are sampled, so every
// figure is a lower bound.
#pragma once

#include <bitset>
#include <cstdint>
#include <span>

#include "harness/call.hpp"
#include "reference/error_bound.hpp"

namespace fp4check {

inline constexpr std::int64_t kResidueModulus = 256;

struct Coverage {
  std::bitset<64> codes;  // Each code, in each nibble, of a and of b.
  std::bitset<256> sfa_bytes, sfb_bytes;
  std::bitset<kResidueModulus> k_residues;
  std::bitset<4> layouts;        // By LayoutKind.
  std::bitset<3> scale_layouts;  // By Tiling.
  std::bitset<3> outputs;        // By OutputType.
  std::bitset<4> launches;       // By Launch.
  Shape largest{0, 0, 0};        // Along each axis by itself.

  void add(const Call& call, std::span<const Allowance> allowances);
  void merge(const Coverage& other);
};

}  // namespace fp4check
