// Turns values to zero and scales to one, and then what remains into the plainest codes.

#include "properties/cases/resize.hpp"
#include "properties/shrinking/shrinker.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

Code plain_code(const Problem& problem, Role role) { return is_scale(role) ? matrix_of(problem, role).type->one() : 0; }

void keep_one_row(Problem& problem, const Output& output) {
  for (const Role role : kInputRoles) {
    CodeMatrix& matrix = matrix_of(problem, role);
    const Size kept = output.batch * matrix.rows + (is_vector(role) ? output.token : output.row);
    for (Size i = 0; i < matrix.rows * matrix.batches; ++i) {
      if (i != kept) matrix.codes(i, 0).fill(0, matrix.length, plain_code(problem, role));
    }
  }
}

// `place` counts through the whole matrix.
void simplify_code(Shrinker& shrinker, Role role, Size place) {
  const ElementType& type = *matrix_of(shrinker.call().problem, role).type;
  const auto code = [&] { return matrix_of(shrinker.call().problem, role).codes(0, 0)[place]; };
  const auto becomes = [&](Code plainer) {
    return plainer == code() ||
           shrinker.attempt([&](Call& call) { matrix_of(call.problem, role).codes(0, 0).set(place, plainer); });
  };
  if (is_scale(role)) {
    becomes(type.magnitude(code()));
    if (!becomes(type.power_of_two(1))) becomes(type.without_mantissa(code()));
  } else if (!becomes(0) && !becomes(type.one()) && !becomes(type.negated(type.one()))) {
    becomes(type.magnitude(code()));
    if (type.mantissa_bits() == 1) return;
    // A wider value may need only its size, or only its mantissa, and of that only the first bits.
    becomes(type.one() | (code() & type.largest_mantissa()));
    for (int kept = 0; kept < type.mantissa_bits(); ++kept) {
      if (becomes(code() & ~(type.largest_mantissa() >> kept))) break;
    }
  }
}

// Halves the range until a part can be cleared, or is only the codes of one byte.
void clear_range(Shrinker& shrinker, Role role, Size begin, Size end) {
  const CodeMatrix& matrix = matrix_of(shrinker.call().problem, role);
  const Code plain = plain_code(shrinker.call().problem, role);
  const Size group = matrix.codes_per_column();
  const auto [first, last] = matrix.codes(0, 0).trimmed(begin, end, plain);
  const auto clear = [role, plain, from = first, to = last](Call& call) {
    matrix_of(call.problem, role).codes(0, 0).fill(from, to, plain);
  };
  if (first == last || shrinker.out_of_work() || shrinker.attempt(clear)) return;
  if (last - first == group) {
    for (Size place = last; place-- > first;) simplify_code(shrinker, role, place);
    return;
  }
  const Size middle = (first + last) / 2 / group * group;
  clear_range(shrinker, role, middle, last);
  clear_range(shrinker, role, first, middle);
}

}  // namespace

void shrink_values(Shrinker& shrinker) {
  const auto for_wrong_row = [&shrinker](void (*edit)(Problem&, const Output&)) {
    shrinker.attempt([&, wrong = shrinker.wrong_output()](Call& call) { edit(call.problem, wrong); });
  };
  shrinker.attempt([](Call& call) {
    for (const Role role : kInputRoles) matrix_of(call.problem, role).fill(plain_code(call.problem, role));
  });
  for_wrong_row(keep_one_row);
  for (const Role role : input_roles(shrinker.call().problem.formats())) {
    clear_range(shrinker, role, 0, matrix_of(shrinker.call().problem, role).places());
    if (role == Role::kA) for_wrong_row(keep_row_terms);
  }
}

}  // namespace fp4check
