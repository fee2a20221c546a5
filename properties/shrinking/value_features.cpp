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
  if (problem.formats() != Formats()) return false;
  for (std::int64_t token = 0; token < problem.shape.n * problem.shape.l; ++token) {
    const std::int64_t n = token / problem.shape.n;
    const auto sfb = problem.b.scales.codes(token, 0);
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

Feature high_nibbles() {
  const CodeMap lower = CodeMap::of_neighbours(kE2m1, [](std::span<Code> codes) {
    if (codes.front() == 0) codes.front() = codes.back();
    std::ranges::fill(codes.subspan(1), 0);
  });
  const auto holds = [lower](const Call& call) {
    return std::ranges::any_of(
        std::array{&call.problem.b.values, &call.problem.a.values},
        [&](const CodeMatrix* values) { return values->type == &kE2m1 && lower.would_change(*values); });
  };
  const auto remove = [lower](Call& call) {
    for (CodeMatrix* values : {&call.problem.a.values, &call.problem.b.values}) {
      if (values->type == &kE2m1) lower.apply(*values);
    }
  };
  return {Feature::Kind::kValues, {}, std::string(kHighNibbles), holds, remove};
}

// Adds features of one tensor in one type. Each holds where its rule would change a code.
struct CodeFeatures {
  std::vector<Feature>& features;
  Role role;
  const ElementType& type;

  void add(std::string_view text, const CodeMap::Rule& simplify) const {
    const CodeMap map(type, simplify);
    const auto has_type = [own = role, sought = &type](const Call& call) {
      return matrix_of(call.problem, own).type == sought;
    };
    features.push_back(
        {Feature::Kind::kValues, role, fmt::format("{} {}", name_of(role), text),
         [=, own = role](const Call& call) { return has_type(call) && map.would_change(matrix_of(call.problem, own)); },
         [=, own = role](Call& call) {
           if (has_type(call)) map.apply(matrix_of(call.problem, own));
         }});
  }

  // The ends of the ranges of fp32, fp16's subnormals, fp16 and E4M3, from the outside in.
  void add_ranges() const {
    for (const int limit : {-126, 126, -24, 15, -14, 7, -6}) {
      if (limit <= type.least_exponent() || limit >= type.largest_exponent()) continue;
      add(fmt::format("is {} 2^{}", limit < 0 ? "below" : "past", limit), [&own = type, limit](Code code) {
        const double size = std::abs(own.decode(code));
        const bool is_beyond = limit < 0 ? size > 0 && size < two_to(limit) : size >= two_to(limit + 1);
        return is_beyond ? own.power_of_two(limit, code & own.largest_mantissa()) | (code & own.sign_bit()) : code;
      });
    }
  }
};

void add_scale_features(const CodeFeatures& list, const Contract& contract) {
  const ElementType& type = list.type;
  const Code octave = type.codes_per_octave();
  list.add("is NaN", [&](Code code) { return type.is_nan(code) ? type.one() : code; });
  if (type.has_zero()) {
    list.add("is negative", [&](Code code) { return type.magnitude(code); });
    list.add("is zero", [&](Code code) { return type.decode(code) == 0 ? type.one() : code; });
    list.add("is subnormal", [&](Code code) { return type.is_subnormal(code) ? code + octave : code; });
    list.add("is in its last octave", [&](Code code) {
      const bool is_there = std::ilogb(type.decode(code)) == type.largest_exponent();
      return is_there && contract.allows_scale(type, code - octave) ? code - octave : code;
    });
  } else {
    list.add_ranges();
  }
  list.add("is not 1", [&](Code) { return type.one(); });
}

void add_value_features(const CodeFeatures& list) {
  const ElementType& type = list.type;
  if (&type == &kE2m1) {
    for (Code sought = 1; std::cmp_less(sought, type.code_count()); ++sought) {
      if (sought != type.one())
        list.add("holds a certain code", [&](Code code) { return code == sought ? type.one() : code; });
    }
    return;
  }
  list.add("holds a negative zero", [&](Code code) { return code == type.sign_bit() ? 0 : code; });
  list.add("is subnormal", [&](Code code) { return type.is_subnormal(code) ? code | type.least_normal() : code; });
  list.add_ranges();
  for (const int kept : {10, 7, 5, 3, 2, 1, 0}) {
    if (kept < type.mantissa_bits())
      list.add(fmt::format("has over {} bits", kept + 1),
               [&type, kept](Code code) { return code & ~(type.largest_mantissa() >> kept); });
  }
  list.add("is negative", [&](Code code) { return type.magnitude(code); });
  list.add("is not 0 or 1", [&](Code code) { return code == 0 ? 0 : type.one(); });
}

}  // namespace

std::vector<Feature> value_features(const Contract& contract) {
  std::vector<Feature> features{large_scale_products(), high_nibbles()};
  for (const Role role : {Role::kSfa, Role::kSfb, Role::kA, Role::kB}) {
    std::vector<const ElementType*> done;
    for (const Formats& pair : contract.operands) {
      const ElementType& type = type_of(role, pair);
      if (!contains(input_roles(pair), role) || contains(done, &type)) continue;
      done.push_back(&type);
      is_scale(role) ? add_scale_features({features, role, type}, contract)
                     : add_value_features({features, role, type});
    }
  }
  return features;
}

}  // namespace fp4check
