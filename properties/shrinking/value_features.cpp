// The kinds of value that a fault may need.
#include <fmt/core.h>

#include <cmath>

#include "properties/cases/recipe.hpp"
#include "properties/shrinking/features.hpp"

namespace fp4check {
namespace {

// Calls visit(sfa's row, block) wherever sfa * sfb is past fp16, until that returns true.
template <typename ProblemType, typename Visit>
bool find_large_products(ProblemType& problem, Visit visit) {
  for (std::int64_t n = 0; n < problem.shape.l; ++n) {
    const auto sfb = problem.b.scales.codes(0, n);
    for (std::int64_t i = 0; i < problem.shape.m; ++i) {
      const auto sfa = problem.a.scales.codes(i, n);
      for (std::int64_t s = 0; s < problem.a.scales.length; ++s) {
        if (std::abs(sfa.number(s) * sfb.number(s)) > format_of(OutputType::kF16).max_finite && visit(sfa, s))
          return true;
      }
    }
  }
  return false;
}

Feature large_scale_products() {
  const auto holds = [](const Call& call) {
    return find_large_products(call.problem, [](auto, auto) { return true; });
  };
  const auto remove = [](Call& call) {
    find_large_products(call.problem, [](const CodeRow& sfa, std::int64_t s) {
      sfa.set_number(s, sfa.number(s) / 4);
      return false;
    });
    match_broadcasts(call);
  };
  return {Feature::Kind::kValues, {}, "a scale product is past fp16", holds, remove};
}

Feature high_nibbles(const ElementType& type) {
  const CodeMap lower = CodeMap::of_neighbours(type, [](std::span<Code> codes) {
    if (codes.front() == 0) codes.front() = codes.back();
    std::ranges::fill(codes.subspan(1), 0);
  });
  const auto holds = [lower](const Call& call) {
    return lower.would_change(call.problem.b.values) || lower.would_change(call.problem.a.values);
  };
  const auto remove = [lower](Call& call) {
    for (Operand* operand : {&call.problem.a, &call.problem.b}) lower.apply(operand->values);
  };
  return {Feature::Kind::kValues, {}, std::string(kHighNibbles), holds, remove};
}

// It holds where `simplify` would change a code.
Feature codes_of(Role role, const ElementType& type, std::string_view text, const std::function<int(int)>& simplify) {
  const CodeMap map(type, simplify);
  return {Feature::Kind::kValues, role, fmt::format("{} {}", name_of(role), text),
          [=](const Call& call) { return map.would_change(matrix_of(call.problem, role)); },
          [=](Call& call) { map.apply(matrix_of(call.problem, role)); }};
}

}  // namespace

std::vector<Feature> value_features(const Formats& formats) {
  std::vector<Feature> features{large_scale_products(), high_nibbles(formats.a->value)};
  for (const Role role : kScaleRoles) {
    const ElementType& type = type_of(role, formats);
    const int octave = type.codes_per_octave();
    const auto add = [&](std::string_view text, const std::function<int(int)>& simplify) {
      features.push_back(codes_of(role, type, text, simplify));
    };
    add("is NaN", [&](int code) { return type.is_nan(code) ? type.one() : code; });
    add("is negative", [&](int code) { return type.magnitude(code); });
    add("is zero", [&](int code) { return type.decode(code) == 0 ? type.one() : code; });
    add("is subnormal", [&](int code) { return type.is_subnormal(code) ? code + octave : code; });
    add("is in its last octave",
        [&](int code) { return std::ilogb(type.decode(code)) == type.largest_exponent() ? code - octave : code; });
    add("is not 1", [&](int) { return type.one(); });
  }
  for (const Role role : {Role::kA, Role::kB}) {
    const ElementType& type = type_of(role, formats);
    for (int sought = 1; sought < type.code_count(); ++sought) {
      if (sought != type.one())
        features.push_back(
            codes_of(role, type, "holds a certain code", [&](int code) { return code == sought ? type.one() : code; }));
    }
  }
  return features;
}

}  // namespace fp4check
