#include "properties/coverage.hpp"

#include "harness/contract/breaches.hpp"

namespace fp4check {

void Coverage::add(const Call& call, std::span<const Allowance> allowances) {
  constexpr std::int64_t kMostRows = 16;
  constexpr std::int64_t kMostColumns = 64;
  const Problem& problem = call.problem;
  const Shape& shape = problem.shape;
  bool any_evidence = false;
  for (std::int64_t output = 0; output < shape.outputs(); output += ceil_div(shape.outputs(), kMostRows)) {
    if (allowances[output].evidence == Evidence::kNone) continue;
    any_evidence = true;
    const std::int64_t i = output % shape.m;
    const std::int64_t n = output / shape.m;
    for (std::int64_t j = 0; j < std::min(shape.k, kMostColumns); ++j) {
      const E2m1 a = value_at(problem.a.row(i, n), j);
      const E2m1 b = value_at(problem.b.row(0, n), j);
      const E4m3 sfa{problem.sfa.row(i, n)[j / kBlockSize]};
      const E4m3 sfb{problem.sfb.row(0, n)[j / kBlockSize]};
      // A factor is seen only where the other three are not zero.
      const bool scaled = units(sfa) != 0 && units(sfb) != 0;
      const bool valued = units(a) != 0 && units(b) != 0;
      if (scaled && units(b) != 0) codes.set(j % 2 * 16 + a.bits);
      if (scaled && units(a) != 0) codes.set(32 + j % 2 * 16 + b.bits);
      if (valued && units(sfb) != 0) sfa_bytes.set(sfa.bits);
      if (valued && units(sfa) != 0) sfb_bytes.set(sfb.bits);
    }
  }
  if (!any_evidence) return;
  k_residues.set(shape.k % kResidueModulus);
  for (const Role role : kRoles) {
    for (const LayoutKind kind : layout_kinds(call.placement[role])) layouts.set(static_cast<std::size_t>(kind));
    if (is_scale(role)) scale_layouts.set(static_cast<std::size_t>(call.placement[role].tiling));
  }
  outputs.set(static_cast<std::size_t>(problem.output));
  launches.set(static_cast<std::size_t>(call.launch));
  merge({.largest = shape});
}

void Coverage::merge(const Coverage& other) {
  codes |= other.codes;
  sfa_bytes |= other.sfa_bytes;
  sfb_bytes |= other.sfb_bytes;
  k_residues |= other.k_residues;
  layouts |= other.layouts;
  scale_layouts |= other.scale_layouts;
  outputs |= other.outputs;
  launches |= other.launches;
  largest = {std::max(largest.m, other.largest.m), std::max(largest.k, other.largest.k),
             std::max(largest.l, other.largest.l)};
}

}  // namespace fp4check
