// A shape that is too large to hold and to judge whole. A small problem's rows, batches and tokens lie scattered in it,
// and every other value is zero. Only their outputs are judged.
#pragma once

#include <vector>

#include "reference/problem.hpp"

namespace fp4check {

struct Spread {
  // Each row of each tensor takes a segment of the image.
  static constexpr std::int64_t kMostRows = 256, kMostOutputs = 1024;

  Shape shape;                                      // As the kernel is told it. Its K is the problem's.
  std::vector<std::int64_t> rows, batches, tokens;  // Where the problem's lie, in ascending order.
  std::int64_t work = 0;                            // What the emulator may spend, on as many blocks as that pays for.
  bool has_many_sms = false;  // The emulator then reports so many that the blocks of a persistent grid are short.

  Shape own_shape() const { return {std::ssize(rows), shape.k, std::ssize(batches), std::ssize(tokens)}; }
  Output place_of(const Output& own) const { return {rows[own.row], tokens[own.token], batches[own.batch]}; }

  friend bool operator==(const Spread&, const Spread&) = default;
};

}  // namespace fp4check
