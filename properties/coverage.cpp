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
    const ConstCodeRow a = problem.a.values.codes(i, n), sfa = problem.a.scales.codes(i, n);
    const ConstCodeRow b = problem.b.values.codes(0, n), sfb = problem.b.scales.codes(0, n);
    const auto counts = [](const ConstCodeRow& row, std::int64_t j) { return std::abs(row.number(j)) > 0; };
    const std::int64_t columns = std::min(shape.k, kMostColumns);
    // A factor is seen only where the other three are not zero.
    for (std::int64_t s = 0, j = 0; j < columns; ++s) {
      const bool scaled = counts(sfa, s) && counts(sfb, s);
      bool valued = false;
      for (const std::int64_t end = std::min(columns, j + problem.block_size()); j < end; ++j) {
        valued |= counts(a, j) && counts(b, j);
        if (scaled && counts(b, j)) codes.set(j % 2 * 16 + a[j]);
        if (scaled && counts(a, j)) codes.set(32 + j % 2 * 16 + b[j]);
      }
      if (valued && counts(sfb, s)) sfa_bytes.set(sfa[s]);
      if (valued && counts(sfa, s)) sfb_bytes.set(sfb[s]);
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
