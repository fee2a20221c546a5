// What the cases of a check reached. Only outputs that were evidence count, and large cases are sampled, so every
// figure is a lower bound.
#pragma once

#include <bitset>
#include <cstdint>
#include <set>
#include <span>

#include "harness/call.hpp"
#include "reference/bounds/error_bound.hpp"

namespace fp4check {

inline constexpr std::int64_t kResidueModulus = 256;

struct Coverage {
  std::bitset<64> codes;                  // Each E2M1 code, in each nibble, of a and of b.
  std::bitset<256> sfa_bytes, sfb_bytes;  // Of E4M3 scales.
  std::bitset<256> exponents;             // The E8M0 codes of either.
  std::set<Formats> operands;
  std::bitset<kResidueModulus> k_residues;
  std::bitset<4> layouts;        // By LayoutKind.
  std::bitset<3> scale_layouts;  // By Tiling.
  std::bitset<3> outputs;        // By OutputType.
  std::bitset<6> launches;       // By Launch.
  Shape largest{0, 0, 0, 0};     // Along each axis by itself.

  void add(const Call& call, std::span<const Allowance> allowances);
  void merge(const Coverage& other);

 private:
  void see(Role role, std::int64_t column, const CodeMatrix& matrix, Code code);
};

}  // namespace fp4check
