// Data that is nearly equal to other data, which a cache or shortcut may take for equal.
#include <cmath>

#include "properties/cases/resize.hpp"
#include "properties/cases/values/value_tools.hpp"

namespace fp4check {
namespace {

bool has_term(const Problem& problem, std::int64_t row, std::int64_t batch, std::int64_t column) {
  return units(value_at(problem.a.row(row, batch), column)) != 0 &&
         units(value_at(problem.b.row(0, batch), column)) != 0 &&
         units(E4m3{problem.sfa.row(row, batch)[column / kBlockSize]}) != 0 &&
         units(E4m3{problem.sfb.row(0, batch)[column / kBlockSize]}) != 0;
}

// Compared a word at a time, such scales pass for uniform.
void repeat_first_scales(Problem& problem, std::int64_t period) {
  for (ByteMatrix* scales : {&problem.sfa, &problem.sfb}) {
    for (std::int64_t s = period; s < scales->columns; ++s) scales->bytes[s] = scales->bytes[s - period];
  }
}

}  // namespace

void change_one_factor(Problem& problem, Role role, std::int64_t row, std::int64_t batch, int halvings, Rng& rng) {
  const std::int64_t k = problem.shape.k;
  const std::int64_t start = rng.below(k);
  for (std::int64_t step = 0; step < k; ++step) {
    const std::int64_t column = (start + step) % k;
    if (!has_term(problem, row, batch, column)) continue;
    std::uint8_t* bytes = matrix_of(problem, role).row(is_vector(role) ? 0 : row, batch);
    if (is_scale(role)) {
      std::uint8_t& scale = bytes[column / kBlockSize];
      scale = to_e4m3(std::ldexp(static_cast<float>(decode(E4m3{scale})), -halvings)).bits;
    } else {
      set_value(bytes, column, values::negated(value_at(bytes, column)));
    }
    return;
  }
}

void values::paint_echoes(Canvas& canvas) {
  Problem& problem = canvas.problem;
  Rng& rng = canvas.rng;
  const auto change = [&](Role role, std::int64_t i, std::int64_t n) {
    change_one_factor(problem, role, i, n, canvas.is_fp16() ? 1 : rng.between(1, 10), rng);
  };
  if (rng.one_in(2)) {
    paint_dense(canvas);
    if (rng.one_in(2)) repeat_first_scales(problem, rng.pick({1, 2, 4, 8}));
  } else {  // Then the blocks of a row are echoes too.
    paint_constant(canvas);
    change(rng.pick(kInputRoles), 0, 0);
  }
  for (const Role role : kInputRoles) copy_first_row(matrix_of(problem, role));
  // Every other row and batch stays a copy, so that each differs from its neighbours in one place.
  canvas.for_each_row([&](std::int64_t i, std::int64_t n) {
    if (i == 0 && n % 2 == 1) change(rng.pick(kInputRoles), 0, n);
    if (i % 2 == 0) return;
    if (rng.one_in(3)) {
      for (std::uint8_t& byte : std::span(problem.a.row(i, n), problem.a.columns)) byte ^= kSignBits;
    }
    change(rng.pick({Role::kA, Role::kSfa}), i, n);
  });
}

}  // namespace fp4check
