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
    const auto [i, token, n] = shape.output_at(output);
    const auto counts = [](double factor) { return std::abs(factor) > 0; };
    // A factor is seen only where the other three are not zero.
    for (std::int64_t j = 0; j < std::min(shape.k, kMostColumns); ++j) {
      const bool a = counts(problem.a.value(i, j, n)), b = counts(problem.b.value(token, j, n));
      if (!a && !b) continue;
      const bool sfa = counts(problem.a.scale_at(i, j, n)), sfb = counts(problem.b.scale_at(token, j, n));
      const std::array is_seen{b && sfa && sfb, a && sfa && sfb, a && b && sfb, a && b && sfa};
      for (const Role role : input_roles(problem.formats())) {
        if (is_seen[index_of(role)])
          see(role, j, matrix_of(problem, role),
              codes_for(problem, role, {i, token, n})[place_of(j, role, problem.formats())]);
      }
    }
  }
  if (!any_evidence) return;
  operands.insert(problem.formats());
  k_residues.set(shape.k % kResidueModulus);
  for (const Role role : kRoles) {
    for (const LayoutKind kind : layout_kinds(call.placement[role])) layouts.set(static_cast<std::size_t>(kind));
    if (contains(scale_roles(problem.formats()), role))
      scale_layouts.set(static_cast<std::size_t>(call.placement[role].tiling));
  }
  outputs.set(static_cast<std::size_t>(problem.output));
  launches.set(static_cast<std::size_t>(call.launch));
  merge({.largest = call.shape()});
}

void Coverage::see(Role role, std::int64_t column, const CodeMatrix& matrix, Code code) {
  if (matrix.type == &kE2m1) codes.set(index_of(role) * 32 + column % 2 * 16 + code);
  if (matrix.type == &kE8m0) exponents.set(code);
  if (matrix.type == &kE4m3 && is_scale(role)) (role == Role::kSfa ? sfa_bytes : sfb_bytes).set(code);
}

void Coverage::merge(const Coverage& other) {
  codes |= other.codes;
  exponents |= other.exponents;
  operands.insert(other.operands.begin(), other.operands.end());
  sfa_bytes |= other.sfa_bytes;
  sfb_bytes |= other.sfb_bytes;
  k_residues |= other.k_residues;
  layouts |= other.layouts;
  scale_layouts |= other.scale_layouts;
  outputs |= other.outputs;
  launches |= other.launches;
  largest = {std::max(largest.m, other.largest.m), std::max(largest.k, other.largest.k),
             std::max(largest.l, other.largest.l), std::max(largest.n, other.largest.n)};
}

}  // namespace fp4check
