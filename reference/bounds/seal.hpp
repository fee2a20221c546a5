// Some rules hold only for values that were drawn at random, and cases get shrunk, edited and saved. So those values
// are drawn from a hash of the others: a judge can tell from the problem alone that they are still as drawn.
#pragma once

#include <cstdint>

#include "reference/problem.hpp"

namespace fp4check {

// The bits of a that are drawn.
enum class Seal : std::uint8_t {
  kSigns,          // The signs of the values that are not zero, which makes the sign of each term a fair coin.
  kZeroSigns,      // The signs of the zeros, which change no answer. They mark the data that max_error is about.
  kContestValues,  // Every byte, from 0 to 3.
};

// Consecutive rows of one batch. An edit to one of them, or to their b or sfb, breaks the seal of all.
struct RowRange {
  std::int64_t first = 0, count = 1;
};

// The seals of one batch.
class Sealer {
 public:
  Sealer(const Problem& problem, std::int64_t batch);

  // `a` is the problem's own.
  void seal(Seal seal, RowRange rows, CodeMatrix& a) const;
  // Never true of rows with so few drawn bits that they could match by chance.
  [[nodiscard]] bool is_sealed(Seal seal, RowRange rows) const;

 private:
  // Starts the stream of drawn bits anew at the range's first and second rows.
  void rekey(Seal seal, RowRange rows, std::int64_t row, std::uint64_t& state) const;

  const Problem& problem_;
  std::int64_t batch_;

  std::uint64_t vector_hash_ = 0;
};

}  // namespace fp4check
