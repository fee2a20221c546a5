// Data that is nearly equal to other data, which a cache or shortcut may take for equal.
#include <cmath>

#include "properties/cases/values/draft.hpp"

namespace fp4check {
namespace {

bool has_term(const Problem& problem, const Output& output, std::int64_t column) {
  return std::abs(problem.a.element(output.row, column, output.batch) *
                  problem.b.element(output.token, column, output.batch)) > 0;
}

// Compared a word at a time, such scales pass for uniform.
void repeat_first_scales(Problem& problem, std::int64_t period) {
  for (Operand* operand : {&problem.a, &problem.b}) {
    const CodeRow scales = operand->scales.codes(0, 0);
    for (std::int64_t s = period; s < problem.blocks(); ++s) scales.set(s, scales[s - period]);
  }
}

}  // namespace

void change_one_factor(Problem& problem, Role role, const Output& output, int halvings, Rng& rng) {
  const std::int64_t k = problem.shape.k;
  const std::int64_t start = rng.below(k);
  for (std::int64_t step = 0; step < k; ++step) {
    const std::int64_t column = (start + step) % k;
    if (!has_term(problem, output, column)) continue;
    const CodeRow codes = codes_for(problem, role, output);
    const std::int64_t block = place_of(column, role, problem.formats());
    if (is_scale(role)) {
      codes.set_number(block, std::ldexp(codes.number(block), -halvings));
    } else {
      codes.negate(column, column + 1);
    }
    return;
  }
}

void values::fill_echoes(Draft& draft) {
  Problem& problem = draft.problem;
  Rng& rng = draft.rng;
  const auto change = [&](Role role, std::int64_t i, std::int64_t n) {
    change_one_factor(problem, role, {i, 0, n}, draft.is_narrow() ? 1 : rng.between(1, 10), rng);
  };
  if (rng.one_in(2)) {
    fill_dense(draft);
    if (rng.one_in(2)) repeat_first_scales(problem, rng.pick({1, 2, 4, 8}));
  } else {  // Then the blocks of a row are echoes too.
    fill_constant(draft);
    change(rng.pick(kInputRoles), 0, 0);
  }
  for (const Role role : kInputRoles) matrix_of(problem, role).copy_first_row();
  // Every other row and batch stays a copy, so that each differs from its neighbours in one place.
  draft.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (i == 0 && n % 2 == 1) change(rng.pick(kInputRoles), 0, n);
    if (i % 2 == 0) return;
    if (rng.one_in(3)) problem.a.values.codes(i, n).negate(0, problem.shape.k);
    change(rng.pick({Role::kA, Role::kSfa}), i, n);
  });
}

}  // namespace fp4check
