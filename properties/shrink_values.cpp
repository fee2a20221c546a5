// Turns values to zero and scales to one, and then what remains into the plainest codes.
#include <algorithm>

#include "properties/shrinker.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

std::uint8_t plain_byte(Role role) { return is_scale(role) ? kScaleOne.bits : 0; }

void keep_one_row(Call& call, Size row, Size batch) {
  for (const Role role : kInputRoles) {
    ByteMatrix& matrix = matrix_of(call.problem, role);
    const auto start = matrix.bytes.begin() + (matrix.row(is_vector(role) ? 0 : row, batch) - matrix.bytes.data());
    std::fill(matrix.bytes.begin(), start, plain_byte(role));
    std::fill(start + matrix.columns, matrix.bytes.end(), plain_byte(role));
  }
}

// Clears what no term of the row uses.
void keep_row_terms(Call& call, Size row, Size batch) {
  Problem& problem = call.problem;
  std::uint8_t* a = problem.a.row(row, batch);
  std::uint8_t* b = problem.b.row(0, batch);
  for (Size s = 0; s < problem.shape.blocks(); ++s) {
    bool has_terms = false;
    for (Size at = s * kBlockBytes; at < std::min((s + 1) * kBlockBytes, problem.a.columns); ++at) {
      if (a[at] == 0 || b[at] == 0) a[at] = b[at] = 0;
      has_terms |= a[at] != 0;
    }
    if (!has_terms) problem.sfa.row(row, batch)[s] = problem.sfb.row(0, batch)[s] = kScaleOne.bits;
  }
}

void simplify_byte(Shrinker& shrinker, Role role, Size at) {
  const auto change = [&](int kept_bits, int new_bits) {
    const int byte = matrix_of(shrinker.call().problem, role).bytes[at];
    const auto plainer = static_cast<std::uint8_t>((byte & kept_bits) | new_bits);
    return plainer == byte || shrinker.attempt([&](Call& call) { matrix_of(call.problem, role).bytes[at] = plainer; });
  };
  if (is_scale(role)) {
    change(0x7F, 0);
    if (!change(0, kScaleOne.bits + 8)) change(0xF8, 0);  // Two, or else a power of two.
    return;
  }
  for (const int shift : {4, 0}) {
    const int other = 0xF0 >> shift;
    if (!change(other, 0) && !change(other, kValueOne.bits << shift) && !change(other, (kValueOne.bits | 8) << shift)) {
      change(other | 7 << shift, 0);
    }
  }
}

void clear_range(Shrinker& shrinker, Role role, Size first, Size last) {
  const std::uint8_t plain = plain_byte(role);
  const std::vector<std::uint8_t>& bytes = matrix_of(shrinker.call().problem, role).bytes;
  while (first < last && bytes[first] == plain) ++first;
  while (first < last && bytes[last - 1] == plain) --last;
  if (first == last || shrinker.out_of_time()) return;
  if (shrinker.attempt(
          [&](Call& call) { std::fill_n(&matrix_of(call.problem, role).bytes[first], last - first, plain); }))
    return;
  if (last - first == 1) {
    simplify_byte(shrinker, role, first);
    return;
  }
  clear_range(shrinker, role, (first + last) / 2, last);
  clear_range(shrinker, role, first, (first + last) / 2);
}

}  // namespace

void shrink_values(Shrinker& shrinker) {
  const auto for_wrong_row = [&shrinker](void (*edit)(Call&, Size, Size)) {
    shrinker.attempt(
        [&, row = shrinker.wrong_row(), batch = shrinker.wrong_batch()](Call& call) { edit(call, row, batch); });
  };
  shrinker.attempt([](Call& call) {
    for (const Role role : kInputRoles) std::ranges::fill(matrix_of(call.problem, role).bytes, plain_byte(role));
  });
  for_wrong_row(keep_one_row);
  for (const Role role : kInputRoles) {
    clear_range(shrinker, role, 0, std::ssize(matrix_of(shrinker.call().problem, role).bytes));
    if (role == Role::kA) for_wrong_row(keep_row_terms);
  }
}

}  // namespace fp4check
