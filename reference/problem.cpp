#include "reference/problem.hpp"

#include <fmt/core.h>

#include "base/errors.hpp"

namespace fp4check {

std::string to_string(const Shape& shape) {
  return fmt::format(fmt::runtime(shape.n == 1 ? "{}x{}x{}" : "{}x{}x{}x{}"), shape.m, shape.k, shape.l, shape.n);
}

void require_valid(const Shape& shape) {
  if (shape.m < 1 || shape.k < 1 || shape.l < 1 || shape.n < 1) {
    throw InputError(fmt::format("shape {}: M, K, L and N must each be at least 1", to_string(shape)));
  }
  if (shape.k > kMaxK) throw InputError(fmt::format("shape {}: K must be at most {}", to_string(shape), kMaxK));
}

}  // namespace fp4check
