// Turns values to zero and scales to one, and then what remains into the plainest codes.
#include <algorithm>

#include "properties/cases/resize.hpp"
#include "properties/shrinking/shrinker.hpp"

namespace fp4check {
namespace {

using Size = std::int64_t;

std::uint8_t plain_byte(Role role) { return is_scale(role) ? kScaleOne.bits : 0; }

void keep_one_row(Problem& problem, Size row, Size batch) {
  for (const Role role : kInputRoles) {
    ByteMatrix& matrix = matrix_of(problem, role);
    const auto start = matrix.bytes.begin() + (matrix.row(is_vector(role) ? 0 : row, batch) - matrix.bytes.data());
    std::fill(matrix.bytes.begin(), start, plain_byte(role));
    std::fill(start + matrix.columns, matrix.bytes.end(), plain_byte(role));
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
  if (first == last || shrinker.out_of_work()) return;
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
  const auto for_wrong_row = [&shrinker](void (*edit)(Problem&, Size, Size)) {
    shrinker.attempt([&, row = shrinker.wrong_row(), batch = shrinker.wrong_batch()](Call& call) {
      edit(call.problem, row, batch);
    });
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
